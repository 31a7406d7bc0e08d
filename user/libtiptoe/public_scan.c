// SPDX-License-Identifier: MIT
/* The public face of a hit scan. */
#include <sys/param.h>

#include "libtiptoe/sized.h"
#include "libtiptoe/tiptoe.h"
#include "state/hit_scan.h"

#define KINDS (TIPTOE_SEARCH_RUN | TIPTOE_SEARCH_READ | TIPTOE_SEARCH_WRITE)

_Static_assert((int)TIPTOE_SEARCH_READ == SCAN_READS && (int)TIPTOE_SEARCH_WRITE == SCAN_WRITES &&
		       sizeof(struct tiptoe_found) == sizeof(struct scanned_hit),
	       "these are passed on as they are");

struct tiptoe_scan *tiptoe_scan_new(struct tiptoe_trace *trace,
				    const struct tiptoe_scan_filter *filter)
{
	struct tiptoe_scan_filter taken;

	if (sized_take(&taken, sizeof(taken), filter, "tiptoe_scan_filter"))
		return NULL;
	if (taken.flags & ~(KINDS | TIPTOE_SEARCH_BACKWARDS) ||
	    (taken.reg && taken.flags & KINDS)) {
		report_error(
			"a scan is for runs and accesses, or for a register, in either direction");
		return NULL;
	}
	return (struct tiptoe_scan *)hit_scan_open(
		(const struct trace *)trace,
		&(struct hit_filter){ taken.flags & KINDS, taken.loc, taken.addr, taken.bytes,
				      taken.reg, taken.module, taken.tid, taken.first, taken.end,
				      taken.flags & TIPTOE_SEARCH_BACKWARDS });
}

int tiptoe_scan_next(struct tiptoe_scan *scan, const struct tiptoe_found **found, size_t *count)
{
	struct hit_scan *own = (struct hit_scan *)scan;
	const bool has_more = hit_scan_next(own);

	*found = (const struct tiptoe_found *)own->hits;
	*count = own->count;
	return own->has_failed ? -1 : has_more;
}

void tiptoe_scan_free(struct tiptoe_scan *scan)
{
	hit_scan_close((struct hit_scan *)scan);
}
