/* SPDX-License-Identifier: MIT */
/* A trace that is being written, as QBDT or as a log. Each call is the one in qbdt.h. */
#ifndef TIPTOE_TRACE_OUTPUT_H
#define TIPTOE_TRACE_OUTPUT_H

#include "replay_log.h"

/* One of the two is set. */
struct trace_output {
	struct qbdt_writer *qbdt;
	struct log_writer *log;
};

#define TRACE_OUTPUT(output, call, ...)                                    \
	((output)->log ? log_writer_##call((output)->log, ##__VA_ARGS__) : \
			 qbdt_writer_##call((output)->qbdt, ##__VA_ARGS__))

#endif
