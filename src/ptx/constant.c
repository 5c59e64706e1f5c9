// Constant expressions, with the operators and precedence of C, in 64-bit integers and doubles.
#include "ptx/parser.h"

static bool is_real(Number number) {
    return number.kind >= NUMBER_SINGLE;
}

static double real_of(Number number) {
    union {
        uint64_t bits;
        uint32_t single_bits;
        double real;
        float single;
    } pun = {number.bits};
    switch (number.kind) {
    case NUMBER_SIGNED:
        return (double)(int64_t)number.bits;
    case NUMBER_UNSIGNED:
        return (double)number.bits;
    case NUMBER_SINGLE:
        pun.single_bits = (uint32_t)number.bits;
        return pun.single;
    default:
        return pun.real;
    }
}

static Number real_number(double value) {
    Number number = {NUMBER_DOUBLE, 0};
    memcpy(&number.bits, &value, sizeof value);
    return number;
}

static Number truth(bool value) {
    return (Number){NUMBER_SIGNED, value};
}

// Fails if the type has no such constant. Half-precision constants are written as their bits.
bool number_to_bits(Number number, PtxType type, uint64_t *bits) {
    unsigned width = ptx_types[type].bits;
    if (!is_real(number) && type != PTX_F32 && type != PTX_F64) {
        *bits = type == PTX_PRED ? number.bits != 0 : width < 64 ? number.bits & ~(UINT64_MAX << width) : number.bits;
        return true;
    }
    if (width == 64) {
        *bits = number.kind == NUMBER_DOUBLE ? number.bits : real_number(real_of(number)).bits;
        return true;
    }
    float single = (float)real_of(number);
    uint32_t single_bits;
    memcpy(&single_bits, &single, sizeof single);
    *bits = number.kind == NUMBER_SINGLE ? number.bits : single_bits;
    return width == 32 && ptx_types[type].elements == 1;
}

static int precedence_of(int kind) {
    static const uint8_t levels[TOKEN_OR + 1] = {[TOKEN_OR] = 1,
                                                 [TOKEN_AND] = 2,
                                                 ['|'] = 3,
                                                 ['^'] = 4,
                                                 ['&'] = 5,
                                                 [TOKEN_EQUAL] = 6,
                                                 [TOKEN_UNEQUAL] = 6,
                                                 ['<'] = 7,
                                                 ['>'] = 7,
                                                 [TOKEN_AT_MOST] = 7,
                                                 [TOKEN_AT_LEAST] = 7,
                                                 [TOKEN_SHIFT_LEFT] = 8,
                                                 [TOKEN_SHIFT_RIGHT] = 8,
                                                 ['+'] = 9,
                                                 ['-'] = 9,
                                                 ['*'] = 10,
                                                 ['/'] = 10,
                                                 ['%'] = 10};
    return levels[kind];
}

static bool is_less(Number a, Number b) {
    if (is_real(a) || is_real(b))
        return real_of(a) < real_of(b);
    return a.kind == NUMBER_SIGNED && b.kind == NUMBER_SIGNED ? (int64_t)a.bits < (int64_t)b.bits : a.bits < b.bits;
}

// Returns whether `kind` is a comparison.
static bool compare(int kind, Number a, Number b, Number *result) {
    bool less = is_less(a, b), greater = is_less(b, a);
    bool equal = is_real(a) || is_real(b) ? real_of(a) == real_of(b) : a.bits == b.bits;
    bool wants_less = kind == '<' || kind == TOKEN_AT_MOST, wants_greater = kind == '>' || kind == TOKEN_AT_LEAST;
    bool wants_equal = kind == TOKEN_EQUAL || kind == TOKEN_AT_MOST || kind == TOKEN_AT_LEAST;
    *result = truth((wants_less && less) || (wants_greater && greater) || (wants_equal && equal) ||
                    (kind == TOKEN_UNEQUAL && !equal));
    return wants_less || wants_greater || wants_equal || kind == TOKEN_UNEQUAL;
}

static Number apply_to_reals(Parser *parser, const Token *sign, double a, double b) {
    switch (sign->kind) {
    case '+':
        return real_number(a + b);
    case '-':
        return real_number(a - b);
    case '*':
        return real_number(a * b);
    case '/':
        return real_number(a / b);
    default:
        return truth(lexer_fail(&parser->lexer, sign->line, "'%.*s' needs integers", TOKEN_TEXT(*sign)));
    }
}

static Number divide(Parser *parser, const Token *sign, Number a, Number b) {
    if (!b.bits)
        return truth(lexer_fail(&parser->lexer, sign->line, "this constant divides by zero"));
    if (sign->kind == '%')
        return (Number){NUMBER_SIGNED, a.bits % b.bits};
    if (a.kind == NUMBER_UNSIGNED || b.kind == NUMBER_UNSIGNED)
        return (Number){NUMBER_UNSIGNED, a.bits / b.bits};
    return (Number){NUMBER_SIGNED, b.bits == UINT64_MAX ? -a.bits : (uint64_t)((int64_t)a.bits / (int64_t)b.bits)};
}

static Number apply_to_integers(Parser *parser, const Token *sign, Number a, Number b) {
    NumberKind kind = MAX(a.kind, b.kind);
    switch (sign->kind) {
    case '+':
        return (Number){kind, a.bits + b.bits};
    case '-':
        return (Number){kind, a.bits - b.bits};
    case '*':
        return (Number){kind, a.bits * b.bits};
    case '&':
        return (Number){kind, a.bits & b.bits};
    case '|':
        return (Number){kind, a.bits | b.bits};
    case '^':
        return (Number){kind, a.bits ^ b.bits};
    case TOKEN_AND:
        return truth(a.bits && b.bits);
    case TOKEN_OR:
        return truth(a.bits || b.bits);
    case TOKEN_SHIFT_LEFT:
        return (Number){a.kind, b.bits < 64 ? a.bits << b.bits : 0};
    case TOKEN_SHIFT_RIGHT:
        if (a.kind == NUMBER_SIGNED)
            return (Number){a.kind, (uint64_t)((int64_t)a.bits >> MIN(b.bits, 63))};
        return (Number){a.kind, b.bits < 64 ? a.bits >> b.bits : 0};
    default:
        return divide(parser, sign, a, b);
    }
}

static Number parse_unary(Parser *parser);

// parenthesised = "(" constant ")" | "(" (".s64" | ".u64") ")" unary
static Number parse_parenthesised(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    bool to_signed = lexer_accept_word(lexer, "s64");
    bool casts = to_signed || lexer_accept_word(lexer, "u64");
    Number number = casts ? truth(false) : parse_constant(parser);
    lexer_expect(lexer, ')', "')'");
    return casts ? (Number){to_signed ? NUMBER_SIGNED : NUMBER_UNSIGNED, parse_unary(parser).bits} : number;
}

static Number negate(Number number) {
    if (is_real(number))
        return (Number){number.kind, number.bits ^ UINT64_C(1) << (number.kind == NUMBER_SINGLE ? 31 : 63)};
    return (Number){number.kind, -number.bits};
}

// unary = ("+" | "-" | "!" | "~") unary | parenthesised | number | "WARP_SZ"
static Number parse_unary(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind == TOKEN_NUMBER)
        return lexer_take(lexer).number;
    Number number = truth(false);
    parser_descend(parser);
    if (lexer_accept(lexer, '+'))
        number = parse_unary(parser);
    else if (lexer_accept(lexer, '-'))
        number = negate(parse_unary(parser));
    else if (lexer_accept(lexer, '!'))
        number = truth(!parse_unary(parser).bits);
    else if (lexer_accept(lexer, '~'))
        number = (Number){NUMBER_UNSIGNED, ~parse_unary(parser).bits};
    else if (lexer_accept(lexer, '('))
        number = parse_parenthesised(parser);
    else if (token_is(&lexer->token, "WARP_SZ") && lexer_accept(lexer, TOKEN_NAME))
        number.bits = 32;
    else
        lexer_unexpected(lexer, "a value");
    parser->depth--;
    return number;
}

// binary = unary { operator binary }
static Number parse_binary(Parser *parser, int least_precedence) {
    Number left = parse_unary(parser);
    while (precedence_of(parser->lexer.token.kind) >= least_precedence) {
        Token sign = lexer_take(&parser->lexer);
        Number right = parse_binary(parser, precedence_of(sign.kind) + 1), result;
        if (compare(sign.kind, left, right, &result))
            left = result;
        else if (is_real(left) || is_real(right))
            left = apply_to_reals(parser, &sign, real_of(left), real_of(right));
        else
            left = apply_to_integers(parser, &sign, left, right);
    }
    return left;
}

// constant = binary [ "?" constant ":" constant ]
Number parse_constant(Parser *parser) {
    Number condition = parse_binary(parser, 1);
    if (!lexer_accept(&parser->lexer, '?'))
        return condition;
    parser_descend(parser);
    Number if_true = parse_constant(parser);
    lexer_expect(&parser->lexer, ':', "':'");
    Number if_false = parse_constant(parser);
    parser->depth--;
    return condition.bits ? if_true : if_false;
}

int64_t parse_integer(Parser *parser) {
    uint32_t line = parser->lexer.token.line;
    Number number = parse_constant(parser);
    if (is_real(number))
        lexer_fail(&parser->lexer, line, "expected an integer, but found a floating-point number");
    return (int64_t)number.bits;
}

// Takes a unary alone, so that the > of %r<5> is no operator. Returns `least` after a failure.
uint64_t parse_bounded(Parser *parser, uint64_t least, uint64_t most, const char *what) {
    uint32_t line = parser->lexer.token.line;
    Number number = parse_unary(parser);
    if (!is_real(number) && number.bits >= least && number.bits <= most)
        return number.bits;
    lexer_fail(&parser->lexer, line, "%s must be an integer from %llu to %llu", what, (unsigned long long)least,
               (unsigned long long)most);
    return least;
}
