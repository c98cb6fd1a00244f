#include "core/python/unified_diff.h"

#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <utility>
#include <vector>

namespace ckptview {
namespace {

constexpr std::size_t kContextLines = 3;

std::vector<std::string_view> linesWithTheirEnds(std::string_view text)
{
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
        text.remove_prefix(lines.back().size());
    }
    return lines;
}

/// Spelt as git does: in quotes if it needs escapes, and ended by a tab if it holds a space.
std::string diffHeaderPath(std::string_view side, std::string_view path)
{
    std::string text(side);
    for (const char c : path) {
        const auto byte = static_cast<unsigned char>(c);
        text += byte < ' ' || byte == 0x7F || c == '"' || c == '\\' ? fmt::format("\\{:03o}", byte)
                                                                    : std::string(1, c);
    }
    if (contains(text, "\\")) {
        return '"' + text + '"';
    }
    return contains(text, " ") ? text + '\t' : text;
}

void appendDiffLine(std::string& diff, char mark, std::string_view line)
{
    diff.append(1, mark).append(line).append(line.ends_with('\n') ? "" : "\n\\ No newline at end of file\n");
}

} // namespace

std::string unifiedDiff(std::string_view path, std::string_view before, std::string_view after)
{
    const auto a = linesWithTheirEnds(before);
    const auto b = linesWithTheirEnds(after);
    assert(a.size() == b.size());

    struct Hunk {
        std::size_t begin = 0;
        std::size_t end = 0;
    };
    std::vector<Hunk> hunks;
    for (std::size_t i = 0; i < a.size(); ++i) {
        if (a[i] != b[i]) {
            const auto begin = i - std::min(i, kContextLines);
            if (hunks.empty() || begin > hunks.back().end) {
                hunks.push_back({begin, begin});
            }
            hunks.back().end = std::min(i + 1 + kContextLines, a.size());
        }
    }
    if (hunks.empty()) {
        return {};
    }

    auto diff = fmt::format("--- {}\n+++ {}\n", diffHeaderPath("a/", path), diffHeaderPath("b/", path));
    for (const auto& hunk : hunks) {
        diff += fmt::format("@@ -{0},{1} +{0},{1} @@\n", hunk.begin + 1, hunk.end - hunk.begin);
        std::string added;
        for (auto i = hunk.begin; i < hunk.end; ++i) {
            if (a[i] == b[i]) {
                diff += std::exchange(added, {});
                appendDiffLine(diff, ' ', a[i]);
            } else {
                appendDiffLine(diff, '-', a[i]);
                appendDiffLine(added, '+', b[i]);
            }
        }
        diff += added;
    }
    return diff;
}

} // namespace ckptview
