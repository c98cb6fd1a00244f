#include "core/logs/lines.h"

#include "core/io/text.h"

#include <algorithm>
#include <utility>

namespace ckptview {

void LineSplitter::feed(std::string_view bytes, const std::function<void(std::string_view)>& onLine)
{
    if (m_encoding == Encoding::Utf8) {
        cut(bytes, onLine);
        return;
    }
    m_undecoded += bytes;
    if (m_encoding == Encoding::Undecided) {
        if (m_undecoded.size() < 3) {
            return;
        }
        const bool isBig = m_undecoded.starts_with("\xfe\xff");
        const bool isLittle = m_undecoded.starts_with("\xff\xfe");
        m_encoding = isBig || (m_undecoded[0] == 0 && m_undecoded[1] != 0) ? Encoding::Utf16Big
            : isLittle || (m_undecoded[0] != 0 && m_undecoded[1] == 0)     ? Encoding::Utf16Little
                                                                           : Encoding::Utf8;
        m_undecoded.erase(0, isBig || isLittle ? 2 : m_undecoded.starts_with("\xef\xbb\xbf") ? 3 : 0);
    }
    cut(m_encoding == Encoding::Utf8 ? std::exchange(m_undecoded, {}) : decodeUtf16(), onLine);
}

std::string LineSplitter::decodeUtf16()
{
    const bool isBig = m_encoding == Encoding::Utf16Big;
    auto whole = m_undecoded.size() / 2 * 2;
    const auto topBitsAt = [&](std::size_t at) {
        return static_cast<unsigned char>(m_undecoded[at + (isBig ? 0 : 1)]) & 0xfc;
    };
    // The first half of a surrogate pair waits for the second. Alone, it must not swallow a line's end.
    for (std::size_t at = 0; at + 2 < whole; at += 2) {
        if (topBitsAt(at) == 0xd8 && topBitsAt(at + 2) != 0xdc) {
            m_undecoded.replace(at, 2, isBig ? "\xff\xfd" : "\xfd\xff");
        }
    }
    if (whole > 0 && topBitsAt(whole - 2) == 0xd8) {
        whole -= 2;
    }
    auto text = decodeTextFile((isBig ? "\xfe\xff" : "\xff\xfe") + m_undecoded.substr(0, whole));
    m_undecoded.erase(0, whole);
    return text;
}

void LineSplitter::cut(std::string_view text, const std::function<void(std::string_view)>& onLine)
{
    while (!text.empty()) {
        if (std::exchange(m_followsReturn, false) && text.front() == '\n') {
            text.remove_prefix(1);
            continue;
        }
        const auto end = std::ranges::find_if(text, [](char each) { return each == '\n' || each == '\r'; });
        const std::string_view part(text.begin(), end);
        if (end == text.end() || !m_rest.empty()) {
            m_rest += part.substr(0, kLongestLine - m_rest.size());
        }
        if (end == text.end()) {
            return;
        }
        ++m_line;
        onLine(m_rest.empty() ? part : m_rest);
        m_rest.clear();
        m_followsReturn = *end == '\r';
        text.remove_prefix(part.size() + 1);
    }
}

std::string_view LineSplitter::rest() const
{
    return m_encoding == Encoding::Undecided ? m_undecoded : m_rest;
}

std::string_view withoutFiller(std::string_view line)
{
    // Two files that were joined leave a byte-order mark inside.
    if (line.starts_with("\xef\xbb\xbf")) {
        line.remove_prefix(3);
    }
    while (!line.empty() && (line.front() == '\0' || line.front() == ' ')) {
        line.remove_prefix(1);
    }
    while (line.ends_with(' ')) {
        line.remove_suffix(1);
    }
    return line;
}

std::string nameAsUtf8(std::string_view text)
{
    auto result = validUtf8(text);
    if (result != text) {
        result.clear();
        for (const char byte : text) {
            appendUtf8(result, static_cast<unsigned char>(byte));
        }
    }
    return result;
}

} // namespace ckptview
