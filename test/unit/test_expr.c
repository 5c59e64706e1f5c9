#include "base/expr.h"
#include "base/random.h"
#include "base/suggest.h"
#include "support/unit.h"

#include <inttypes.h>

static bool look_up(ExprScope *scope, const char *name, const Cell *index, Location where, Cell *value, Diag *diag) {
    (void)scope;
    *value = index                       ? cell_integer(10 * index->integer)
             : strcmp(name, "word") == 0 ? cell_text("gto")
                                         : cell_integer(12);
    return strcmp(name, "absent") != 0 || diag_error(diag, where, "no such name");
}

// Whether the value as it is printed, or else the message, is or holds `wanted`.
static bool gives(const char *text, const char *wanted) {
    Arena arena = {0};
    Diag diag = {0};
    Cell value;
    const Expr *expr = expr_compile(&arena, text, (Location){"f", 3}, &diag);
    bool evaluated = expr && expr_evaluate(expr, &(ExprScope){look_up}, &value, &diag);
    const char *seen = evaluated ? expr_show_value(&arena, value) : text_string(&diag.text);
    bool holds = evaluated ? strcmp(seen, wanted) == 0 : strncmp(seen, "f:3: ", 5) == 0 && strstr(seen + 5, wanted);
    if (!holds)
        printf("%.200s gave %s, not %s\n", text, seen, wanted);
    diag_free(&diag);
    arena_free(&arena);
    return holds;
}

static void values_are_exact(void) {
    static const char *const cases[][2] = {
        {"1 + 2 * 3 - 4", "3"},
        {"n / 4", "3"},
        {"n / 8", "1.5"},
        {"-7 // 2", "-4"},
        {"-7 % 2", "1"},
        {"7 % -2", "-1"},
        {"cdiv(n, 5) + cdiv(-7, 2)", "0"},
        {"9007199254740993 + 0", "9007199254740993"},
        {"9007199254740993 > 9007199254740992", "1"},
        {"0xFFFFFFFF + 010", "4294967305"},
        {"1.5 GiB", "1610612736.0"},
        {"2 * 48KiB + 1 kB", "99304"},
        {"3" NO_BREAK_SPACE "KiB", "3072"},
        {"min(5, n, 3) + max(1)", "4"},
        {"pow(2, 62)", "4611686018427387904"},
        {"floor(2.5) + ceil(2.5) + abs(-1)", "6"},
        {"sqrt(16) + log2(8)", "7.0"},
        {"word == 'gto' && word != \"lrr\"", "1"},
        {"0 && absent", "0"},
        {"2 || 1 / 0", "1"},
        {"n > 20 ? absent : n > 10 ? 'b' : 'c'", "b"},
        {"cells[n - 10] + true", "21"},
        {"0.1", "0.1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CU_ASSERT(gives(cases[i][0], cases[i][1]));
}

static void mistakes_are_named(void) {
    static const char *const cases[][2] = {
        {"1 / (n - 12)", "divides by zero"},
        {"1.0 % 0", "divides by zero"},
        {"9223372036854775807 + 1", "64 bits"},
        {"(-9223372036854775807 - 1) // -1", "64 bits"},
        {"pow(2, 63)", "64 bits"},
        {"9223372036854775808", "too large"},
        {"1e308 * 10", "finite"},
        {"word + 1", "text as a number"},
        {"word == 1", "text as a number"},
        {"1 < n < 3", "do not chain"},
        {"n = 3", "=="},
        {"25 MiBs", "units are"},
        {"cdvi(1, 2)", "`cdiv`"},
        {"cdiv(1)", "takes 2"},
        {"cdiv(1, 2, 3)", "takes 2"},
        {"(1", "expected `)`"},
        {"'open", "never closed"},
        {"", "expected a number"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CU_ASSERT(gives(cases[i][0], cases[i][1]));
}

static void depth_is_limited_and_length_is_not(void) {
    const char *const pieces[] = {"(", "-", "min(1, ", "1 ? 1 : ", "1 < 2 + 3 * (", "1 + "};
    for (size_t piece = 0; piece < COUNT_OF(pieces); piece++) {
        Text text = {0};
        for (int i = 0; i < 50000; i++)
            text_printf(&text, "%s", pieces[piece]);
        text_printf(&text, "1");
        CU_ASSERT(gives(text.items, piece + 1 == COUNT_OF(pieces) ? "50001" : "too deeply"));
        VEC_FREE(&text);
    }
}

// Writes a random tree with only the brackets that precedence needs, and returns its value.
static int64_t write_tree(Text *text, Random *random, int depth, int least_precedence) {
    static const struct {
        const char *spelling;
        int precedence;
    } operators[] = {{"||", 1}, {"&&", 2}, {"<", 3}, {"==", 3}, {"+", 4}, {"-", 4}, {"*", 5}};
    if (depth == 0) {
        int64_t leaf = (int64_t)random_below(random, 7) - 3;
        text_printf(text, "%" PRId64, leaf);
        return leaf;
    }
    size_t chosen = random_below(random, COUNT_OF(operators));
    int precedence = operators[chosen].precedence;
    text_printf(text, "%s", precedence < least_precedence ? "(" : "");
    int64_t a = write_tree(text, random, (int)random_below(random, (uint64_t)depth), precedence + (precedence == 3));
    text_printf(text, "%*s", (int)random_below(random, 4), operators[chosen].spelling);
    int64_t b = write_tree(text, random, depth - 1, precedence + 1);
    text_printf(text, "%s", precedence < least_precedence ? ")" : "");
    const int64_t results[] = {a || b, a && b, a < b, a == b, a + b, a - b, a * b};
    return results[chosen];
}

static void random_trees_agree_with_c(void) {
    Random random = {5};
    for (int i = 0; i < 3000; i++) {
        Text text = {0}, wanted = {0};
        text_printf(&wanted, "%" PRId64, write_tree(&text, &random, 5, 0));
        CU_ASSERT(gives(text.items, wanted.items));
        VEC_FREE(&text);
        VEC_FREE(&wanted);
    }
}

static void reals_read_back_the_same(void) {
    Random random = {6};
    for (int i = 0; i < 2000; i++) {
        Text text = {0};
        double value = random_unit(&random) * (double)(random_next(&random) >> random_below(&random, 64));
        expr_print_value(&text, cell_real(value));
        CU_ASSERT(strtod(text.items, NULL) == value && gives(text.items, text.items));
        VEC_FREE(&text);
    }
}

static void nearest_name_is_suggested(void) {
    static const char *const cases[][2] = {{"sm_cuont", "sm_count"},
                                           {"SM_COUNT", "sm_count"},
                                           {"clock", "clock_mhz"},
                                           {"l2_byte", "l2_bytes"},
                                           {"zebra", ""}};
    const char *const names[] = {"l1_bytes", "l2_bytes", "sm_count", "clock_mhz", "l2_clock_mhz"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Suggestion nearest = {.typed = cases[i][0]};
        for (size_t name = 0; name < COUNT_OF(names); name++)
            suggest_consider(&nearest, names[name]);
        CU_ASSERT_STRING_EQUAL(nearest.best ? nearest.best : "", cases[i][1]);
    }
}

UNIT_MAIN(UNIT(values_are_exact), UNIT(mistakes_are_named), UNIT(depth_is_limited_and_length_is_not),
          UNIT(random_trees_agree_with_c), UNIT(reals_read_back_the_same), UNIT(nearest_name_is_suggested))
