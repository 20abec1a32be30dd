// The C++ interface of openpmd, which takes the calls that simulation codes make to openPMD-api.
#pragma once

#include "openPMD/Series.hpp"
#include "openPMD/auxiliary/JSON.hpp"
#include "openPMD/auxiliary/StringManip.hpp"
#include "openPMD/version.hpp"
