#include "results/snapshot.h"

#include "base/file.h"
#include "base/utf8.h"
#include "results/h5.h"

#include <errno.h>
#include <hdf5_hl.h>
#include <inttypes.h>

typedef struct Writer {
    hid_t file, scalar, dataset_options, group_options, transfer;
    hid_t types[CELL_TEXT + 1];
    Bytes values; // of the column that is being written
    bool failed;
} Writer;

// Passes on the result of a call into HDF5, which fails again on every later use of a bad identifier.
static hid_t checked(Writer *writer, hid_t result) {
    writer->failed |= result < 0;
    return result;
}

static void write_attribute(Writer *writer, hid_t owner, const char *name, Cell cell) {
    hid_t type = writer->types[cell.type];
    hid_t attribute = H5Acreate2(owner, name, type, writer->scalar, H5P_DEFAULT, H5P_DEFAULT);
    checked(writer, H5Awrite(attribute, type, &cell.integer));
    H5Aclose(attribute);
}

// As in pandas, integers with a gap become reals, so that the gap can be NaN.
static CellType column_type(const Column *column, size_t rows) {
    CellType type = CELL_INTEGER;
    for (size_t row = 0; row < rows && type != CELL_TEXT; row++) {
        CellType cell = column_cell(column, row).type;
        type = MAX(type, cell == CELL_EMPTY ? CELL_REAL : cell);
    }
    return type;
}

static const char *as_text(Cell cell, Arena *arena) {
    if (cell.type == CELL_INTEGER)
        return arena_printf(arena, "%" PRId64, cell.integer);
    return cell.type == CELL_REAL ? arena_printf(arena, "%.17g", cell.real) : utf8_escaped(arena, cell_string(cell));
}

static const void *column_values(Writer *writer, const Column *column, size_t rows, CellType type, Arena *arena) {
    writer->values.count = 0;
    void *values = bytes_extend(&writer->values, rows * sizeof(int64_t));
    for (size_t row = 0; row < rows; row++) {
        Cell cell = column_cell(column, row);
        if (type == CELL_TEXT)
            ((const char **)values)[row] = as_text(cell, arena);
        else if (type == CELL_REAL)
            ((double *)values)[row] = cell_number(cell);
        else
            ((int64_t *)values)[row] = cell.integer;
    }
    return values;
}

// Returns the dataset, still open.
static hid_t write_column(Writer *writer, hid_t group, const Column *column, size_t rows) {
    Arena arena = {0};
    CellType type = column_type(column, rows);
    hid_t space = H5Screate_simple(1, &(hsize_t){rows}, NULL);
    hid_t dataset = H5Dcreate2(group, column->label.name, writer->types[type], space, H5P_DEFAULT,
                               writer->dataset_options, H5P_DEFAULT);
    const void *values = column_values(writer, column, rows, type, &arena);
    checked(writer, H5Dwrite(dataset, writer->types[type], H5S_ALL, H5S_ALL, writer->transfer, values));
    write_attribute(writer, dataset, "units", cell_text(column->label.units));
    write_attribute(writer, dataset, "description", cell_text(column->label.description));
    H5Sclose(space);
    arena_free(&arena);
    return dataset;
}

static void write_list(Writer *writer, hid_t owner, const char *name, hid_t type, const void *items, size_t count) {
    hid_t space = H5Screate_simple(1, &(hsize_t){count}, NULL);
    hid_t attribute = H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    checked(writer, H5Awrite(attribute, type, items));
    H5Aclose(attribute);
    H5Sclose(space);
}

typedef struct Attachment {
    hobj_ref_t dataset;
    int dimension;
} Attachment;

// Writes the two attributes of HDF5's Dimension Scale Specification. H5DSattach_scale would rewrite the scale's list
// for each column, which takes longer than simulating a small kernel.
static void write_attached_columns(Writer *writer, hid_t group, const Table *table, hid_t scale) {
    hobj_ref_t scale_reference;
    checked(writer, H5Rcreate(&scale_reference, scale, ".", H5R_OBJECT, -1));
    hid_t scales_type = H5Tvlen_create(H5T_STD_REF_OBJ), attachment_type = H5Tcreate(H5T_COMPOUND, sizeof(Attachment));
    H5Tinsert(attachment_type, "dataset", offsetof(Attachment, dataset), H5T_STD_REF_OBJ);
    H5Tinsert(attachment_type, "dimension", offsetof(Attachment, dimension), H5T_NATIVE_INT);
    Attachment *attachments = xcalloc(table->columns.count, sizeof *attachments);
    for (size_t i = 0; i < table->columns.count; i++) {
        hid_t dataset = write_column(writer, group, &table->columns.items[i], table->rows);
        write_list(writer, dataset, DIMENSION_LIST, scales_type, &(hvl_t){1, &scale_reference}, 1);
        checked(writer, H5Rcreate(&attachments[i].dataset, dataset, ".", H5R_OBJECT, -1));
        H5Dclose(dataset);
    }
    write_list(writer, scale, REFERENCE_LIST, attachment_type, attachments, table->columns.count);
    free(attachments);
    H5Tclose(attachment_type);
    H5Tclose(scales_type);
}

static void write_table(Writer *writer, const Table *table) {
    hid_t group = H5Gcreate2(writer->file, table->name, H5P_DEFAULT, writer->group_options, H5P_DEFAULT);
    const char *dimension = strcmp(table->name, TABLE_POINTS) == 0 ? SNAPSHOT_LINK : "row";
    Column numbers = {.label = {dimension, "", "The number of the row, from 0"}};
    for (size_t row = 0; row < table->rows; row++)
        VEC_PUSH(&numbers.cells, cell_integer((int64_t)row));
    hid_t scale = write_column(writer, group, &numbers, table->rows);
    checked(writer, H5DSset_scale(scale, dimension));
    write_attached_columns(writer, group, table, scale);
    VEC_FREE(&numbers.cells);
    H5Dclose(scale);
    H5Gclose(group);
}

// Without times of change, equal results make equal files. With the order of creation, readers list columns as we do.
static hid_t creation_options(hid_t kind, bool has_links) {
    hid_t options = H5Pcreate(kind);
    H5Pset_obj_track_times(options, false);
    if (has_links)
        H5Pset_link_creation_order(options, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    return options;
}

static Writer writer_open(void) {
    h5_start();
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = creation_options(H5P_FILE_CREATE, true);
    H5Pset_fapl_core(access, 256 << 10, false);
    Writer writer = {
        // HDF5 first tries to read a file of this name, which cannot exist.
        .file = H5Fcreate("/dev/null/image", H5F_ACC_TRUNC, creation, access),
        .scalar = H5Screate(H5S_SCALAR),
        .dataset_options = creation_options(H5P_DATASET_CREATE, false),
        .group_options = creation_options(H5P_GROUP_CREATE, true),
        .transfer = H5Pcreate(H5P_DATASET_XFER),
    };
    // By default HDF5 clears a megabyte for each column of text.
    H5Pset_buffer(writer.transfer, 16 << 10, NULL, NULL);
    for (size_t type = 0; type < COUNT_OF(writer.types); type++)
        writer.types[type] = h5_type((CellType)type);
    H5Pclose(access);
    H5Pclose(creation);
    return writer;
}

static void writer_close(Writer *writer) {
    for (size_t type = 0; type < COUNT_OF(writer->types); type++)
        H5Tclose(writer->types[type]);
    H5Pclose(writer->transfer);
    H5Pclose(writer->group_options);
    H5Pclose(writer->dataset_options);
    H5Sclose(writer->scalar);
    H5Fclose(writer->file);
    VEC_FREE(&writer->values);
}

static bool build_image(const Tables *tables, Bytes *image) {
    Writer writer = writer_open();
    write_attribute(&writer, writer.file, "program", cell_text(H5_PROGRAM));
    write_attribute(&writer, writer.file, "format_version", cell_integer(SNAPSHOT_FORMAT_VERSION));
    VEC_EACH (table, tables) {
        if (strcmp((*table)->name, SNAPSHOT_ROOT) == 0) {
            VEC_EACH (column, &(*table)->columns)
                write_attribute(&writer, writer.file, column->label.name, column_cell(column, 0));
        } else if ((*table)->rows) {
            write_table(&writer, *table);
        }
    }
    checked(&writer, H5Fflush(writer.file, H5F_SCOPE_GLOBAL));
    size_t bytes = (size_t)checked(&writer, H5Fget_file_image(writer.file, NULL, 0));
    if (!writer.failed)
        checked(&writer, H5Fget_file_image(writer.file, bytes_extend(image, bytes), bytes));
    writer_close(&writer);
    return !writer.failed;
}

bool snapshot_write(const char *path, const Tables *tables, Diag *diag) {
    Location where = {path, 0};
    Bytes image = {0};
    bool ok = build_image(tables, &image) ||
              diag_error(diag, where, "HDF5 cannot build the results; the journal keeps the finished points");
    if (ok && !file_replace(path, &(FilePart){image.items, image.count}, 1))
        ok = diag_error(diag, where,
                        "cannot write the results: %s; mend that and run again, which keeps the finished points",
                        strerror(errno));
    VEC_FREE(&image);
    return ok;
}
