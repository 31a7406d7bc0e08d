// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/prctl.h>

#include "differential.h"

int main(int argc, char **argv)
{
	unsigned long count;
	int vl;

	if (argc != 5)
		errx(2, "usage: %s vectors|flows|PART VECTOR_BYTES COUNT SEED", argv[0]);
	vl = (int)strtol(argv[2], NULL, 0);
	count = strtoul(argv[3], NULL, 0);
	if (prctl(PR_SVE_SET_VL, vl) != vl)
		errx(2, "this CPU has no SVE vectors of %d bytes", vl);
	cpu_init();
	seed_trials(strtoull(argv[4], NULL, 0));
	if (!strcmp(argv[1], "vectors"))
		return !test_vectors(vl, count);
	return !(strcmp(argv[1], "flows") ? test_accesses(argv[1], vl, count) :
					    test_flows(vl, count));
}
