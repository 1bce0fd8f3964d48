#include "aggregator/output.h"
