#include "core/logs/settings_file.h"

#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>

namespace ckptview {

namespace {

constexpr std::uint64_t kLargestSettingsBytes = 4 << 20;

Datum yamlScalar(const YAML::Node& node)
{
    const auto& text = node.Scalar();
    // "!" marks a quoted scalar. A bare Python name is all tag.
    if (node.Tag() == "!" || text.empty()) {
        return text.empty() && contains(node.Tag(), "python/") ? std::string(lastPart(node.Tag(), ':'))
                                                               : validUtf8(text);
    }
    const auto word = lowered(text);
    if (isOneOf(word, {"true", "false"})) {
        return word == "true";
    }
    if (isOneOf(word, {".nan", ".inf", "-.inf"})) {
        return word == ".nan" ? std::nan("") : word == ".inf" ? HUGE_VAL : -HUGE_VAL;
    }
    const auto* end = text.data() + text.size();
    std::int64_t whole = 0;
    if (const auto [stop, error] = std::from_chars(text.data(), end, whole);
        error == std::errc() && stop == end) {
        return whole;
    }
    double number = 0;
    if (const auto [stop, error] = std::from_chars(text.data(), end, number);
        error == std::errc() && stop == end && std::isfinite(number)) {
        return number;
    }
    return validUtf8(text);
}

/// Aliases can repeat a node without bound, or make a ring.
Datum datumOfYaml(const YAML::Node& node, std::size_t& budget, int depth)
{
    constexpr int kDeepestSetting = 16;
    const bool isCutOff = budget == 0 || depth > kDeepestSetting;
    budget -= std::min(budget, 1 + (node.IsScalar() ? node.Scalar().size() / 64 : 0));
    if (isCutOff) {
        return "...";
    }
    if (node.IsScalar()) {
        return yamlScalar(node);
    }
    Datum::Map map;
    Datum::List list;
    for (auto each = node.begin(); each != node.end() && budget > 0; ++each) {
        if (node.IsMap()) {
            auto key = datumOfYaml(each->first, budget, depth + 1).text();
            map.emplace_back(std::move(key), datumOfYaml(each->second, budget, depth + 1));
        } else {
            list.push_back(datumOfYaml(*each, budget, depth + 1));
        }
    }
    return node.IsMap() ? Datum(std::move(map)) : node.IsSequence() ? Datum(std::move(list)) : Datum();
}

/// Adds the plain values at or below `value`, under `key`.
void flattenSettings(const Datum& value, const std::string& key, Datum::Map& settings)
{
    const auto* list = value.get<Datum::List>();
    if (const auto* map = value.get<Datum::Map>()) {
        for (const auto& [name, member] : *map) {
            flattenSettings(member, childPath(key, name.substr(0, 200)), settings);
        }
    } else if (list != nullptr
        && std::ranges::any_of(*list, [](const Datum& item) { return item.get<Datum::Map>() != nullptr; })) {
        for (std::size_t i = 0; i < list->size(); ++i) {
            flattenSettings((*list)[i], childPath(key, std::to_string(i)), settings);
        }
    } else if (!key.empty()) {
        settings.emplace_back(key, value);
    }
}

} // namespace

SettingsFile readSettingsFile(const std::string& path, const ByteSource& bytes)
{
    SettingsFile file;
    const auto fault = [&](std::uint64_t line, std::string cause) {
        file.problems.push_back({LogProblem::Level::Fault, path, line, std::move(cause)});
    };
    try {
        if (bytes.size() > kLargestSettingsBytes) {
            fault(0, "it is larger than the limit on settings, " + humanBytes(kLargestSettingsBytes));
            return file;
        }
        // Only YAML's aliases can make more values than the file has bytes.
        std::size_t budget = 100'000;
        flattenSettings(path.ends_with(".json")
                ? JsonDocument(bytes.whole()).root().toDatum(kLargestSettingsBytes)
                : datumOfYaml(YAML::Load(decodeTextFile(bytes.whole())), budget, 0),
            "", file.values);
        if (budget == 0) {
            fault(0, "it has more values than the limit on settings; the rest were skipped");
        }
    } catch (const YAML::Exception& error) {
        fault(static_cast<std::uint64_t>(std::max(error.mark.line + 1, 0)),
            "invalid YAML: " + printable(error.msg));
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw;
        }
        fault(0, error.what());
    }
    return file;
}

} // namespace ckptview
