// Runs the study that its arguments name, alone or under mpirun, and prints each point's time.
//   cc study_host.c $(pkg-config --cflags --libs gpusim-study)
//   mpirun -n 4 ./a.out ../studies/saxpy.cfg
#include <gpusim/study.h>

#include <mpi.h>
#include <stdio.h>

int main(int count, char **words) {
    if (count != 2) {
        fprintf(stderr, "usage: %s CONFIG.cfg\n", words[0]);
        return 2;
    }
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int status = gpusim_run((const char *[]){words[1], "--output", "host.h5", NULL});
    GpusimPoint *point;
    for (size_t row = 0; rank == 0 && status == 0 && (point = gpusim_point_read("host.h5", row)); row++) {
        printf("point %zu: %s, %.3f ns\n", row, gpusim_point_text(point, "status"),
               gpusim_point_number(point, "time_ns"));
        gpusim_point_free(point);
    }
    MPI_Finalize();
    return status;
}
