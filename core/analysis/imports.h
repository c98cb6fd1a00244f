#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

enum class ImportVerdict : std::uint8_t {
    RunsCode,
    /// A class, or a function that is only referred to, that we cannot vouch for.
    Custom,
    /// Known to do nothing but rebuild data.
    Data,
};

ImportVerdict judgeImport(const Import& import);

} // namespace ckptview
