#pragma once

#include "core/logs/log_parser.h"

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace ckptview {

/// Cuts a text file that arrives in pieces into lines of UTF-8. It takes UTF-16, a byte-order mark,
/// and LF, CRLF or CR.
class LineSplitter {
public:
    /// Longer lines are cut here, which bounds the memory that a file of another kind can take.
    static constexpr std::size_t kLongestLine = 16 << 20;

    void feed(std::string_view bytes, const std::function<void(std::string_view)>& onLine);
    /// The number of the line that was last given, from 1.
    std::uint64_t line() const { return m_line; }
    /// What follows the last line end.
    std::string_view rest() const;

private:
    enum class Encoding : std::uint8_t { Undecided, Utf8, Utf16Little, Utf16Big };

    std::string decodeUtf16();
    void cut(std::string_view text, const std::function<void(std::string_view)>& onLine);

    Encoding m_encoding = Encoding::Undecided;
    std::string m_undecoded;
    std::string m_rest;
    std::uint64_t m_line = 0;
    bool m_followsReturn = false;
};

/// A parser of a format with a record on each line. `Records` has take(), takeLast() for a line
/// without its end, hasGivenUp() and log().
template <class Records>
class LineParser final : public LogParser {
public:
    explicit LineParser(Expectation expectation)
        : m_records(expectation)
    {
    }

    void feed(std::string_view bytes) override
    {
        m_lines.feed(bytes, [this](std::string_view line) { m_records.take(line, m_lines.line()); });
    }
    bool hasGivenUp() const override { return m_records.hasGivenUp(); }
    Log log() const override
    {
        if (m_lines.rest().empty()) {
            return m_records.log();
        }
        // On a copy, since the rest of the line may still come.
        auto records = m_records;
        records.takeLast(m_lines.rest(), m_lines.line() + 1);
        return records.log();
    }

private:
    LineSplitter m_lines;
    Records m_records;
};

/// Without the zeros that a crash can leave before a line, and without spaces at its ends.
std::string_view withoutFiller(std::string_view line);

/// The text itself if it is UTF-8; else read as Latin-1, in which old spreadsheets save.
std::string nameAsUtf8(std::string_view text);

} // namespace ckptview
