// Which line of the source each instruction is booked to.
#include "ptx/parser.h"

#include <limits.h>

// file = ".file" number [ directory ] string [ "," time "," size ]
void parse_file_directive(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    uint32_t number = parse_count(parser);
    Token name = lexer_expect(lexer, TOKEN_STRING, "the name of a file, in quotes");
    if (lexer->token.kind == TOKEN_STRING)
        name = lexer_take(lexer);
    while (lexer_accept(lexer, ','))
        parse_integer(parser);
    *map_insert(&parser->files, &number, sizeof number, 0) = (int64_t)parser->file_names.count;
    VEC_PUSH(&parser->file_names, arena_strndup(&parser->module->arena, name.text, name.length));
}

// place = file line [ column ]
static SourcePlace parse_place(Parser *parser) {
    SourcePlace place = {.file = parse_count(parser)};
    place.line = parse_count(parser);
    place.column = parser->lexer.token.kind == TOKEN_NUMBER ? parse_count(parser) : 0;
    return place;
}

static uint32_t add_mark(Parser *parser, SourcePlace place, uint32_t call) {
    uint32_t index = (uint32_t)parser->marks.count;
    VEC_PUSH(&parser->marks, (SourceMark){.place = place, .call = call});
    *map_insert(&parser->latest_marks, &place, sizeof place, 0) = index;
    return index;
}

// A call that is itself inlined has had a .loc before.
static uint32_t parse_call_site(Parser *parser) {
    SourcePlace place = parse_place(parser);
    const int64_t *known = map_find(&parser->latest_marks, &place, sizeof place);
    return known ? (uint32_t)*known : add_mark(parser, place, PTX_NONE);
}

// location = ".loc" place [ "," "function_name" label [ "+" number ] "," "inlined_at" place ]
void parse_location(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    SourcePlace place = parse_place(parser);
    uint32_t call = PTX_NONE;
    while (lexer_accept(lexer, ',')) {
        Token attribute = lexer_expect(lexer, TOKEN_NAME, "function_name or inlined_at");
        if (token_is(&attribute, "function_name"))
            lexer_take(lexer);
        if (token_is(&attribute, "inlined_at"))
            call = parse_call_site(parser);
        while (lexer_accept(lexer, TOKEN_NUMBER) || lexer_accept(lexer, '+'))
            continue;
    }
    parser->mark = add_mark(parser, place, call);
}

static bool is_in_folder_of(const char *path, const char *other) {
    const char *slash = memrchr(other, '/', strnlen(other, PATH_MAX));
    return slash ? strncmp(path, other, (size_t)(slash + 1 - other)) == 0 : *path != '/';
}

// Code from outside the folder of the function that it is inlined into is a library's. Its call tells the user more.
void resolve_source_marks(Parser *parser) {
    VEC_EACH (mark, &parser->marks) {
        const int64_t *file = map_find(&parser->files, &mark->place.file, sizeof mark->place.file);
        const char *path = file ? parser->file_names.items[*file] : NULL;
        const SourceMark *call = mark->call == PTX_NONE ? NULL : &parser->marks.items[mark->call];
        mark->outermost_path = call ? call->outermost_path : path;
        if (call && path && mark->outermost_path && !is_in_folder_of(path, mark->outermost_path))
            mark->booked = call->booked;
        else if (path && mark->place.line)
            mark->booked = (Location){path, mark->place.line};
    }
}
