#include "core/report/contents.h"

#include "core/io/cancel.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <array>

namespace ckptview {
namespace {

std::vector<RawEntry> partsOfObject(Value object)
{
    std::vector<RawEntry> parts;
    for (const auto& [part, key] : {std::pair(Callee, "(made by)"), std::pair(Arguments, "(arguments)"),
             std::pair(ListItems, "(items)"), std::pair(State, "(attributes)")}) {
        const auto value = object.part(part);
        const bool isTelling =
            part == Callee ? value.text().empty() : !value.isSequence() || value.size() > 0;
        if (value && isTelling) {
            parts.push_back({key, value});
        }
    }
    return parts;
}

/// The dict whose entries stand directly below an object: its own items, or else its attributes.
Value inlinedDictOf(Value object)
{
    return object.part(DictItems)           ? object.part(DictItems)
        : object.part(State).is(Kind::Dict) ? object.part(State)
                                            : Value();
}

std::vector<RawEntry> otherPartsOf(Value object)
{
    auto parts = partsOfObject(object);
    std::erase_if(parts, [&](const RawEntry& part) { return part.value.id() == inlinedDictOf(object).id(); });
    return parts;
}

} // namespace

std::size_t rawChildCount(Value value)
{
    return value.is(Kind::Object) ? inlinedDictOf(value).size() + otherPartsOf(value).size() : value.size();
}

RawEntry rawChild(Value value, std::size_t index)
{
    if (value.is(Kind::Dict)) {
        return {value.keyAt(index).label(), value.valueAt(index)};
    }
    if (!value.is(Kind::Object)) {
        return {std::to_string(index), value.at(index)};
    }
    const auto dict = inlinedDictOf(value);
    return index < dict.size() ? rawChild(dict, index) : otherPartsOf(value).at(index - dict.size());
}

std::string rawTypeOf(Value value)
{
    constexpr auto kNames = std::to_array<std::string_view>({"None", "bool", "int", "int", "float", "str",
        "bytes", "list", "tuple", "set", "dict", "name", "object", "tensor"});
    return value.className().empty() ? std::string(kNames.at(static_cast<std::size_t>(value.kind())))
                                     : value.className();
}

Datum rawSummaryOf(Value value)
{
    if (value.is(Kind::Object) && value.meaning().items().empty()) {
        return value.toDatum(8);
    }
    const auto count = rawChildCount(value);
    if (value.is(Kind::Dict) || (value.is(Kind::Object) && inlinedDictOf(value))) {
        return counted(value.is(Kind::Dict) ? count : inlinedDictOf(value).size(), "key");
    }
    const bool isShort =
        count <= 8 && std::ranges::all_of(value.list(), [](Value item) { return item.items().empty(); });
    return isShort ? value.toDatum(64) : Datum(counted(count, "item"));
}

void writeContentsCsv(const Checkpoint& checkpoint, const Sink& sink)
{
    constexpr std::size_t kLongestPathBytes = 2000;
    std::string out = "path,type,value\r\n";
    std::vector<bool> isWritten(checkpoint.values.size());
    for (std::vector<RawEntry> pending{{"", checkpoint.root()}}; !pending.empty();) {
        throwIfCancelled();
        const auto [path, value] = pending.back();
        pending.pop_back();
        const auto count = rawChildCount(value);
        if (count > 0 && !isWritten[value.id()] && path.size() < kLongestPathBytes) {
            isWritten[value.id()] = true;
            for (auto index = count; index-- > 0;) {
                const auto child = rawChild(value, index);
                pending.push_back({childPath(path, child.key), child.value});
            }
            continue;
        }
        appendCsvCell(out, path);
        appendCsvCell(out.append(1, ','), rawTypeOf(value));
        appendCsvCell(out.append(1, ','), rawSummaryOf(value));
        if (out.append("\r\n").size() > (64 << 10)) {
            sink(std::exchange(out, {}));
        }
    }
    sink(out);
}

} // namespace ckptview
