#include "sampler/collector/counters/formula.h"

#include <glib.h>
#include <math.h>
#include <string.h>

struct parser {
    const char *at;
    formula_resolver *resolve;
    void *context;
    struct formula *formula;
    struct error *error;
};

static int parse_chain(struct parser *parser, unsigned level);

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t");
    return *parser->at;
}

static int unexpected(const struct parser *parser)
{
    if (*parser->at == '\0')
        return error_set(parser->error, "the formula ends too soon");
    return error_set(parser->error, "the formula makes no sense from '%s' on", parser->at);
}

static int emit(struct parser *parser, struct formula_step step)
{
    if (parser->formula->length == FORMULA_STEP_LIMIT)
        return error_set(parser->error, "the formula has over %d parts", FORMULA_STEP_LIMIT);
    parser->formula->steps[parser->formula->length++] = step;
    return 0;
}

static int parse_name(struct parser *parser)
{
    const char *start = parser->at;
    while (g_ascii_isalnum(*parser->at) || *parser->at == '_')
        parser->at++;
    g_autofree char *name = g_strndup(start, parser->at - start);
    int variable = parser->resolve(parser->context, name, parser->error);
    if (variable < 0)
        return -1;
    parser->formula->uses |= 1ULL << variable;
    return emit(parser, (struct formula_step){.operation = 'v', .variable = variable});
}

static int parse_operand(struct parser *parser)
{
    char first = peek(parser);
    if (g_ascii_isalpha(first))
        return parse_name(parser);
    if (g_ascii_isdigit(first)) {
        double number = g_ascii_strtod(parser->at, (char **)&parser->at);
        return emit(parser, (struct formula_step){.operation = 'n', .number = number});
    }
    if (first != '(')
        return unexpected(parser);
    parser->at++;
    if (parse_chain(parser, 0) < 0)
        return -1;
    if (peek(parser) != ')')
        return unexpected(parser);
    parser->at++;
    return 0;
}

/* Level 0 is a sum of products, level 1 a product of operands. */
static int parse_chain(struct parser *parser, unsigned level)
{
    static const char *const operators[] = {"+-", "*/"};
    if (level == G_N_ELEMENTS(operators))
        return parse_operand(parser);
    if (parse_chain(parser, level + 1) < 0)
        return -1;
    while (peek(parser) != '\0' && strchr(operators[level], *parser->at) != NULL) {
        struct formula_step step = {.operation = *parser->at++};
        if (parse_chain(parser, level + 1) < 0 || emit(parser, step) < 0)
            return -1;
    }
    return 0;
}

int formula_compile(const char *text, formula_resolver *resolve, void *context,
                    struct formula *formula, struct error *error)
{
    *formula = (struct formula){0};
    if (strlen(text) > FORMULA_TEXT_LIMIT)
        return error_set(error, "the formula is over %d characters long", FORMULA_TEXT_LIMIT);
    struct parser parser = {text, resolve, context, formula, error};
    if (parse_chain(&parser, 0) < 0)
        return -1;
    return peek(&parser) == '\0' ? 0 : unexpected(&parser);
}

static double apply(char operation, double left, double right)
{
    switch (operation) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    default:
        return right == 0 ? NAN : left / right;
    }
}

double formula_evaluate(const struct formula *formula, const double *variables)
{
    double stack[FORMULA_STEP_LIMIT];
    unsigned depth = 0;
    for (unsigned i = 0; i < formula->length; i++) {
        const struct formula_step *step = &formula->steps[i];
        if (step->operation == 'n' || step->operation == 'v') {
            stack[depth++] = step->operation == 'n' ? step->number : variables[step->variable];
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = apply(step->operation, stack[depth - 1], stack[depth]);
        }
    }
    return depth == 1 && isfinite(stack[0]) ? stack[0] : NAN;
}
