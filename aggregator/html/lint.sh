#!/bin/bash
# Lints all JavaScript, and checks the JSDoc types of the pages' scripts.
set -euo pipefail

cd "$(dirname "$(readlink -f "$0")")/../.."
# Debian's eslint keeps its modules where only Debian's own Node looks by itself.
NODE_PATH=${NODE_PATH:+$NODE_PATH:}/usr/share/nodejs \
    eslint --no-eslintrc --config aggregator/html/eslintrc.json --format unix --ext .js,.mjs \
    aggregator/html/script tests/browser contrib/bench
tsc --project aggregator/html
