#include "core/formats/json.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace ckptview {
namespace {

void appendJsonString(std::string& out, const std::string& text)
{
    // Nearly every name needs no escape, and tables have millions of them.
    if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c < 0x7f && c != '"' && c != '\\'; })) {
        out.append(1, '"').append(text).append(1, '"');
    } else {
        out += nlohmann::json(validUtf8(text)).dump();
    }
}

void appendJsonNumber(std::string& out, double number)
{
    if (!std::isfinite(number)) {
        out += std::isnan(number) ? "\"nan\"" : number > 0 ? "\"inf\"" : "\"-inf\"";
        return;
    }
    const auto start = out.size();
    fmt::format_to(std::back_inserter(out), "{}", number);
    if (out.find_first_of(".e", start) == std::string::npos) {
        out += ".0";
    }
}

} // namespace

void appendJson(std::string& out, const Datum& value, int expandedLevels, int indent)
{
    const auto* list = value.get<Datum::List>();
    const auto* map = value.get<Datum::Map>();
    if (const auto* text = value.get<std::string>()) {
        appendJsonString(out, *text);
    } else if (const auto* real = value.get<Real>()) {
        appendJsonNumber(out, real->value);
    } else if (const auto* flag = value.get<bool>()) {
        out += *flag ? "true" : "false";
    } else if (list == nullptr && map == nullptr) {
        out += value.isBlank() ? "null" : value.text();
    } else {
        const auto size = list != nullptr ? list->size() : map->size();
        const bool expanded =
            expandedLevels > 0 && size > 0 && (map != nullptr || list->front().get<Datum::Map>() != nullptr);
        const auto newLine = [&](int level) {
            out.append(1, '\n').append(2 * static_cast<std::size_t>(level), ' ');
        };
        out += list != nullptr ? '[' : '{';
        for (std::size_t i = 0; i < size; ++i) {
            if (i > 0) {
                out += expanded ? "," : ", ";
            }
            if (expanded) {
                newLine(indent + 1);
            }
            if (map != nullptr) {
                appendJsonString(out, (*map)[i].first);
                out += ": ";
            }
            appendJson(out, map != nullptr ? (*map)[i].second : (*list)[i], expandedLevels - 1, indent + 1);
        }
        if (expanded) {
            newLine(indent);
        }
        out += list != nullptr ? ']' : '}';
    }
}

std::string toJson(const Datum& value, int expandedLevels)
{
    std::string out;
    appendJson(out, value, expandedLevels);
    return out;
}

} // namespace ckptview
