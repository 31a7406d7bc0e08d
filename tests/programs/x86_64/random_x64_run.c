// SPDX-License-Identifier: MIT
// build: -static
/*
 * Usage: random_x64_run <PROGRAM
 * Runs what "random_x64 write" wrote, from registers that are all zero. It ends by printing its data.
 */
#include <sys/mman.h>
#include <sys/stat.h>

#include "check.h"
#include "tests/include/random_x64.h"

int main(void)
{
	static const u64 start = DATA + DATA_SIZE;
	struct stat program;

	CHECK(!fstat(0, &program));
	CHECK(mmap((void *)DATA, program.st_size, PROT_READ | PROT_WRITE | PROT_EXEC,
		   MAP_PRIVATE | MAP_FIXED_NOREPLACE | MAP_POPULATE, 0, 0) == (void *)DATA);
	asm volatile("vzeroall\n"
		     "push $0\n"
		     "popf\n"
		     ".irp r,ax,bx,cx,dx,si,di,8,9,10,11,12,13,14,15,bp,sp\n"
		     "mov $0, %%r\\r\n"
		     ".endr\n"
		     "jmp *%0\n"
		     :
		     : "m"(start));
	return 1;
}
