/* The arithmetic of event files: numbers, names, + - * / and brackets. */
#ifndef MPIPROF_FORMULA_H
#define MPIPROF_FORMULA_H

#include <stdint.h>

#include "common/error.h"

#define FORMULA_TEXT_LIMIT 256
#define FORMULA_STEP_LIMIT 64
#define FORMULA_VARIABLE_LIMIT 64

struct formula {
    uint64_t uses; /* bit i: variable i appears */
    unsigned length;
    struct formula_step {
        char operation; /* an operator, 'n' for a number or 'v' for a variable */
        unsigned variable;
        double number;
    } steps[FORMULA_STEP_LIMIT];
};

/* Gives a name's number, below FORMULA_VARIABLE_LIMIT, or -1 and the reason. */
typedef int formula_resolver(void *context, const char *name, struct error *error);

int formula_compile(const char *text, formula_resolver *resolve, void *context,
                    struct formula *formula, struct error *error);

/* NAN if it divides by zero. */
double formula_evaluate(const struct formula *formula, const double *variables);

#endif
