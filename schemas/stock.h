/* The templates that come with Warren. Each has a recipe of that name in deploy/templates. */
#pragma once

#define STOCK_TEMPLATE "base"
#define INTERPRETER_TEMPLATE "code-interpreter-v1"
