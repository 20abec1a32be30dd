// Assertions for the C and C++ tests.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(...)                                                                                           \
    do {                                                                                                     \
        if (!(__VA_ARGS__)) {                                                                                \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #__VA_ARGS__);                        \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)

#define CHECK_THROWS(Exception, ...)                                                                         \
    CHECK([&] {                                                                                              \
        try {                                                                                                \
            __VA_ARGS__;                                                                                     \
        } catch (Exception const &) {                                                                        \
            return true;                                                                                     \
        }                                                                                                    \
        return false;                                                                                        \
    }())
