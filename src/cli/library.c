#include "gpusim/study.h"

#include "cli/command.h"
#include "results/snapshot.h"

#include <stdio.h>

struct GpusimPoint {
    Tables tables;
    const Table *row;
};

int gpusim_run(const char *const *arguments) {
    World world = world_join();
    return (int)cli_run(&world, arguments);
}

GpusimPoint *gpusim_point_read(const char *path, size_t row) {
    GpusimPoint *point = xcalloc(1, sizeof *point);
    Diag diag = {0};
    bool is_read = snapshot_read_row(path, row, &point->tables, &diag);
    fputs(text_string(&diag.text), stderr);
    diag_free(&diag);
    point->row = tables_get(&point->tables, TABLE_POINTS);
    if (is_read && *gpusim_point_text(point, "status"))
        return point;
    gpusim_point_free(point);
    return NULL;
}

void gpusim_point_free(GpusimPoint *point) {
    if (point)
        tables_free(&point->tables);
    free(point);
}

double gpusim_point_number(const GpusimPoint *point, const char *column) {
    return cell_number(table_cell(point->row, 0, column));
}

const char *gpusim_point_text(const GpusimPoint *point, const char *column) {
    return cell_string(table_cell(point->row, 0, column));
}
