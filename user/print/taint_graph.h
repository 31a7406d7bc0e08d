/* SPDX-License-Identifier: MIT */
/* The listed steps of origin or taint, and its findings, as a graph in Graphviz's language. */
#ifndef TIPTOE_TAINT_GRAPH_H
#define TIPTOE_TAINT_GRAPH_H

#include "analysis/taint/findings.h"

/* @steps and @ends have an object for each step and finding, as --json gives them. */
void taint_graph_write(const json_t *value, const json_t *steps, const json_t *ends, FILE *stream);

#endif
