#include "base/expr.h"

#include "base/suggest.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

typedef struct Compiler {
    Arena *arena;
    const char *text, *at;
    Location where;
    Diag *diag;
    VEC(ExprStep) steps;
    int nesting, stack;
} Compiler;

// Longer spellings come before those that they start with.
static const struct {
    const char *spelling;
    int precedence;
    ExprOperator operation;
} binary_operators[] = {
    {"||", 1, EXPR_JUMP},    {"&&", 2, EXPR_JUMP_UNLESS}, {"==", 3, EXPR_EQUAL},        {"!=", 3, EXPR_UNEQUAL},
    {"<=", 3, EXPR_AT_MOST}, {">=", 3, EXPR_AT_LEAST},    {"<", 3, EXPR_LESS},          {">", 3, EXPR_GREATER},
    {"+", 4, EXPR_ADD},      {"-", 4, EXPR_SUBTRACT},     {"//", 5, EXPR_FLOOR_DIVIDE}, {"/", 5, EXPR_DIVIDE},
    {"*", 5, EXPR_MULTIPLY}, {"%", 5, EXPR_MODULO},
};
enum { COMPARISON_PRECEDENCE = 3 };

static const struct {
    const char *name;
    ExprOperator operation;
    int arguments; // 0 for one or more
} functions[] = {
    {"cdiv", EXPR_CDIV, 2}, {"min", EXPR_MIN, 0},   {"max", EXPR_MAX, 0},
    {"pow", EXPR_POW, 2},   {"abs", EXPR_ABS, 1},   {"floor", EXPR_FLOOR, 1},
    {"ceil", EXPR_CEIL, 1}, {"sqrt", EXPR_SQRT, 1}, {"log2", EXPR_LOG2, 1},
};

static const struct {
    const char *name;
    int64_t bytes;
} units[] = {
    {"B", 1},         {"kB", 1000},     {"MB", 1000000},  {"GB", 1000000000},        {"TB", 1000000000000},
    {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}, {"TiB", (int64_t)1 << 40},
};

static bool parse_choice(Compiler *compiler);

static bool fail(const Compiler *compiler, const char *problem) {
    if (!*compiler->at)
        return diag_error(compiler->diag, compiler->where, "at the end of \"%.80s\": %s", compiler->text, problem);
    return diag_error(compiler->diag, compiler->where, "in \"%.80s\", at \"%.20s\": %s", compiler->text, compiler->at,
                      problem);
}

static void skip_space(Compiler *compiler) {
    while (isspace((unsigned char)*compiler->at) || strncmp(compiler->at, NO_BREAK_SPACE, 2) == 0)
        compiler->at += *compiler->at == *NO_BREAK_SPACE ? 2 : 1;
}

static bool accept(Compiler *compiler, const char *spelling) {
    skip_space(compiler);
    size_t length = strlen(spelling);
    if (strncmp(compiler->at, spelling, length) != 0)
        return false;
    compiler->at += length;
    return true;
}

static size_t emit(Compiler *compiler, ExprOperator operation, Cell value) {
    compiler->stack += operation <= EXPR_NAME;
    compiler->stack -= operation >= EXPR_ADD || operation == EXPR_JUMP_UNLESS;
    VEC_PUSH(&compiler->steps, (ExprStep){.operation = operation, .value = value});
    return compiler->steps.count - 1;
}

static bool emit_operator(Compiler *compiler, ExprOperator operation) {
    emit(compiler, operation, (Cell){0});
    return true;
}

static void land(Compiler *compiler, size_t jump) {
    compiler->steps.items[jump].target = (uint32_t)compiler->steps.count;
}

// Ends the first of two alternatives, whose value the second replaces. Returns the jump over the second.
static size_t begin_alternative(Compiler *compiler, size_t test) {
    size_t jump = emit(compiler, EXPR_JUMP, (Cell){0});
    land(compiler, test);
    compiler->stack--;
    return jump;
}

size_t expr_name_length(const char *text) {
    size_t length = 0;
    if (isalpha((unsigned char)text[0]) || text[0] == '_')
        while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
            length++;
    return length;
}

static bool parse_unit(Compiler *compiler) {
    skip_space(compiler);
    size_t length = expr_name_length(compiler->at);
    if (!length)
        return true;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].name) == length && accept(compiler, units[i].name)) {
            emit(compiler, EXPR_CONSTANT, cell_integer(units[i].bytes));
            return emit_operator(compiler, EXPR_MULTIPLY);
        }
    }
    return fail(compiler, "expected an operator or a unit; the units are B, KiB, MiB, GiB, TiB, kB, MB, GB and TB");
}

// number = ( digits | "0x" digits | real ) [ unit ]
static bool parse_number(Compiler *compiler) {
    const char *start = compiler->at;
    bool is_hex = start[0] == '0' && tolower((unsigned char)start[1]) == 'x';
    char *end, *real_end;
    double real = strtod(start, &real_end);
    errno = 0;
    uint64_t integer = strtoull(start, &end, is_hex ? 16 : 10);
    bool is_real = !is_hex && real_end > end;
    if (is_real ? !isfinite(real) : errno || (!is_hex && integer > INT64_MAX))
        return fail(compiler, "this number is too large; integers have 64 bits");
    compiler->at = is_real ? real_end : end + (*end == 'L');
    emit(compiler, EXPR_CONSTANT, is_real ? cell_real(real) : cell_integer((int64_t)integer));
    return parse_unit(compiler);
}

static bool parse_string(Compiler *compiler) {
    const char *start = compiler->at + 1, *end = strchr(start, *compiler->at);
    if (!end)
        return fail(compiler, "this quote is never closed");
    emit(compiler, EXPR_CONSTANT, cell_text(arena_strndup(compiler->arena, start, (size_t)(end - start))));
    compiler->at = end + 1;
    return true;
}

// call = name "(" choice { "," choice } ")"
static bool parse_call(Compiler *compiler, const char *name) {
    size_t function = 0;
    Suggestion nearest = {.typed = name};
    for (; function < COUNT_OF(functions) && strcmp(functions[function].name, name) != 0; function++)
        suggest_consider(&nearest, functions[function].name);
    if (function == COUNT_OF(functions))
        return diag_error(compiler->diag, compiler->where, "there is no function `%.80s`; %s", name,
                          suggest_advice(&nearest, "use cdiv, min, max, pow, abs, floor, ceil, sqrt or log2"));
    int count = 0, wanted = functions[function].arguments;
    do {
        if (!parse_choice(compiler))
            return false;
        count++;
        if (wanted ? count == wanted : count > 1)
            emit_operator(compiler, functions[function].operation);
    } while (accept(compiler, ","));
    if (wanted && count != wanted)
        return fail(compiler, arena_printf(compiler->arena, "%s takes %d arguments, not %d", name, wanted, count));
    return accept(compiler, ")") || fail(compiler, "expected `)`");
}

// named = "true" | "false" | call | name [ "[" choice "]" ]
static bool parse_named(Compiler *compiler, size_t length) {
    const char *name = arena_strndup(compiler->arena, compiler->at, length);
    compiler->at += length;
    if (accept(compiler, "("))
        return parse_call(compiler, name);
    if (accept(compiler, "[")) {
        if (!parse_choice(compiler))
            return false;
        emit(compiler, EXPR_ELEMENT, cell_text(name));
        return accept(compiler, "]") || fail(compiler, "expected `]`");
    }
    if (strcmp(name, "true") == 0 || strcmp(name, "false") == 0)
        emit(compiler, EXPR_CONSTANT, cell_integer(name[0] == 't'));
    else
        emit(compiler, EXPR_NAME, cell_text(name));
    return true;
}

// primary = number | string | named | "(" choice ")"
static bool parse_primary(Compiler *compiler) {
    if (accept(compiler, "("))
        return parse_choice(compiler) && (accept(compiler, ")") || fail(compiler, "expected `)`"));
    const char *at = compiler->at;
    if (isdigit((unsigned char)at[at[0] == '.']))
        return parse_number(compiler);
    if (*at == '\'' || *at == '"')
        return parse_string(compiler);
    size_t length = expr_name_length(at);
    return length ? parse_named(compiler, length) : fail(compiler, "expected a number, a name or `(`");
}

static bool parse_nested(Compiler *compiler, bool (*parse)(Compiler *)) {
    // Each level of brackets passes through here twice.
    if (compiler->nesting >= 2 * EXPR_MAX_NESTING || compiler->stack + 2 > EXPR_MAX_STACK)
        return fail(compiler, "this is nested too deeply; move a part of it into a param");
    compiler->nesting++;
    bool parsed = parse(compiler);
    compiler->nesting--;
    return parsed;
}

// unary = ( "-" | "+" | "!" ) unary | primary
static bool parse_unary(Compiler *compiler) {
    if (accept(compiler, "-"))
        return parse_nested(compiler, parse_unary) && emit_operator(compiler, EXPR_NEGATE);
    if (accept(compiler, "!"))
        return parse_nested(compiler, parse_unary) && emit_operator(compiler, EXPR_NOT);
    return accept(compiler, "+") ? parse_nested(compiler, parse_unary) : parse_primary(compiler);
}

static bool parse_binary(Compiler *compiler, int least_precedence);

// The right side of && and || is evaluated only if it matters.
static bool parse_logical(Compiler *compiler, bool is_or, int precedence) {
    if (is_or)
        emit_operator(compiler, EXPR_NOT);
    size_t test = emit(compiler, EXPR_JUMP_UNLESS, (Cell){0});
    if (!parse_binary(compiler, precedence + 1))
        return false;
    emit_operator(compiler, EXPR_TRUTH);
    size_t jump = begin_alternative(compiler, test);
    emit(compiler, EXPR_CONSTANT, cell_integer(is_or));
    land(compiler, jump);
    return true;
}

// binary = unary { operator unary }
static bool parse_binary(Compiler *compiler, int least_precedence) {
    if (!parse_nested(compiler, parse_unary))
        return false;
    for (int previous = 0;;) {
        size_t i = 0;
        while (i < COUNT_OF(binary_operators) &&
               (binary_operators[i].precedence < least_precedence || !accept(compiler, binary_operators[i].spelling)))
            i++;
        if (i == COUNT_OF(binary_operators))
            return true;
        int precedence = binary_operators[i].precedence;
        ExprOperator operation = binary_operators[i].operation;
        if (precedence == COMPARISON_PRECEDENCE && previous == precedence)
            return fail(compiler, "comparisons do not chain; write a < b && b < c");
        previous = precedence;
        if (precedence < COMPARISON_PRECEDENCE
                ? !parse_logical(compiler, operation == EXPR_JUMP, precedence)
                : !(parse_binary(compiler, precedence + 1) && emit_operator(compiler, operation)))
            return false;
    }
}

// choice = binary [ "?" choice ":" choice ]
static bool parse_conditional(Compiler *compiler) {
    if (!parse_binary(compiler, 1))
        return false;
    if (!accept(compiler, "?"))
        return true;
    size_t test = emit(compiler, EXPR_JUMP_UNLESS, (Cell){0});
    if (!parse_choice(compiler) || !(accept(compiler, ":") || fail(compiler, "expected `:`")))
        return false;
    size_t jump = begin_alternative(compiler, test);
    if (!parse_choice(compiler))
        return false;
    land(compiler, jump);
    return true;
}

static bool parse_choice(Compiler *compiler) {
    return parse_nested(compiler, parse_conditional);
}

static const Expr *make(Arena *arena, const char *text, Location where, const ExprStep *steps, size_t count) {
    Expr *expr = ARENA_NEW(arena, Expr, 1);
    *expr = (Expr){text, where, arena_copy(arena, steps, count * sizeof *steps), count};
    return expr;
}

const Expr *expr_compile(Arena *arena, const char *text, Location where, Diag *diag) {
    Compiler compiler = {.arena = arena, .text = text, .at = text, .where = where, .diag = diag};
    bool parsed = parse_choice(&compiler);
    skip_space(&compiler);
    if (parsed && *compiler.at)
        parsed = fail(&compiler, "expected one of + - * / // % == != < <= > >= && ||");
    const Expr *expr =
        parsed ? make(arena, arena_strdup(arena, text), where, compiler.steps.items, compiler.steps.count) : NULL;
    VEC_FREE(&compiler.steps);
    return expr;
}

const Expr *expr_constant(Arena *arena, Cell value, Location where) {
    return make(arena, expr_show_value(arena, value), where, &(ExprStep){.operation = EXPR_CONSTANT, .value = value},
                1);
}
