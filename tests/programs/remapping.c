// SPDX-License-Identifier: MIT
/* Threads map and unmap what they take from each other. Then it prints its maps. */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define THREADS 3
#define ROUNDS 60

static char text[1 << 16];

static void *churn(void *number)
{
	const size_t size = getpagesize();

	for (int i = 0; i < ROUNDS; i++) {
		void *page = mmap(NULL, size, (int)(uintptr_t)number, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1, 0);

		if (i % 8)
			munmap(page, size);
	}
	return NULL;
}

__attribute__((noinline)) int done(size_t size)
{
	return write(STDOUT_FILENO, text, size) != (ssize_t)size;
}

int main(void)
{
	const int id = shmget(IPC_PRIVATE, 1, 0600);
	pthread_t threads[THREADS];
	size_t size = 0;
	int fd;

	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, churn, (void *)(i * 2 - !!i));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	shmdt(shmat(id, NULL, 0));
	shmat(id, NULL, SHM_RDONLY);
	shmctl(id, IPC_RMID, NULL);
	fd = open("/proc/self/maps", O_RDONLY);
	for (ssize_t got; (got = read(fd, text + size, sizeof(text) - size)) > 0;)
		size += got;
	return done(size);
}
