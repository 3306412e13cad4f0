// Prints the constants of a real header, in the order of the fields of abi.
#include <stdint.h>
#include <stdio.h>
#include HEADER

int main(void) {
	printf("{%ju %ju %ju %ju %ju %ju %ju %ju}",
		(uintmax_t)(uintptr_t)MPI_COMM_WORLD, (uintmax_t)(uintptr_t)MPI_BYTE, (uintmax_t)(uintptr_t)MPI_FLOAT,
		(uintmax_t)(uintptr_t)MPI_DOUBLE, (uintmax_t)(uintptr_t)MPI_SUM, (uintmax_t)(uintptr_t)MPI_IN_PLACE,
		(uintmax_t)(uintptr_t)MPI_STATUS_IGNORE, (uintmax_t)MPI_THREAD_FUNNELED);
	return MPI_SUCCESS;
}
