/* SPDX-License-Identifier: MIT */
/* `tiptoe doctor`. No check loads anything into the kernel, or changes a setting. */
#ifndef TIPTOE_DOCTOR_CHECKS_H
#define TIPTOE_DOCTOR_CHECKS_H

#include "doctor/diagnosis.h"
#include "doctor/survey.h"

/* kernel_checks.c */
void check_rights(struct diagnosis *diagnosis, const struct survey *survey);
void check_kernel(struct diagnosis *diagnosis, const struct survey *survey);
void check_configuration(struct diagnosis *diagnosis, const struct survey *survey);
void check_kprobes(struct diagnosis *diagnosis, const struct survey *survey);

/* module_checks.c */
void check_module(struct diagnosis *diagnosis, const struct survey *survey);
void check_headers(struct diagnosis *diagnosis, const struct survey *survey);
void check_signing(struct diagnosis *diagnosis, const struct survey *survey);
void check_lockdown(struct diagnosis *diagnosis, const struct survey *survey);

/* option_checks.c */
void check_debug_registers(struct diagnosis *diagnosis, const struct survey *survey);
void check_bpf(struct diagnosis *diagnosis, const struct survey *survey);
void check_cgroup(struct diagnosis *diagnosis, const struct survey *survey);

#endif
