#pragma once

#include "core/model/value.h"

namespace ckptview {

/// Parses JSON into `values`, keeping the order of keys. It also takes what Python and editors
/// write: NaN and Infinity, a byte-order mark, UTF-16. A FormatError gives the line and the cause.
ValueId parseJson(std::string bytes, Values& values);

/// Strict JSON: the non-finite become the strings "nan", "inf" and "-inf", and blanks null. The
/// outermost `expandedLevels` put each item on a line of its own, `indent` levels in.
void appendJson(std::string& out, const Datum& value, int expandedLevels = 0, int indent = 0);
std::string toJson(const Datum& value, int expandedLevels = 0);

/// A JSON document with an arena of its own.
class JsonDocument {
public:
    explicit JsonDocument(std::string bytes)
        : m_root(parseJson(std::move(bytes), m_values))
    {
    }
    Value root() const { return m_values[m_root]; }

private:
    Values m_values;
    ValueId m_root;
};

} // namespace ckptview
