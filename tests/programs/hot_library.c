/* A library that hot_shares.c loads while it runs. */
#include "hot_work.h"

void in_library(double *sum);

void in_library(double *sum)
{
    HOT_WORK(0.15, *sum);
}
