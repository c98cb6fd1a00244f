#include "core/model/value.h"

#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <iterator>

namespace ckptview {
namespace {

constexpr std::size_t kDeepestCopy = 32;
constexpr std::size_t kBytesPerCopiedValue = 64;

/// The dicts that hold an object's attributes. State may be a dict, or a pair of dict and slots.
std::vector<Value> attributeDicts(Value object)
{
    const auto state = object.part(State);
    std::vector<Value> dicts{object.part(DictItems), state};
    if (state.is(Kind::Tuple) && state.size() == 2 && state.at(1).is(Kind::Dict)
        && (state.at(0).is(Kind::Dict) || state.at(0).is(Kind::None))) {
        dicts.insert(dicts.end(), {state.at(0), state.at(1)});
    }
    std::erase_if(dicts, [](Value dict) { return !dict.is(Kind::Dict); });
    return dicts;
}

bool isContainer(Kind kind)
{
    return (kind >= Kind::List && kind <= Kind::Dict) || kind == Kind::Object;
}

/// Which elements of a list stay, of those from `first` on, and where they go.
class Survivors {
public:
    Survivors(std::size_t first, std::size_t end)
        : m_first(first)
        , m_bits((end - first) / 64 + 1)
    {
    }

    /// False if it was to stay already.
    bool keep(std::size_t index)
    {
        if (index < m_first || stays(index)) {
            return false;
        }
        m_bits[(index - m_first) / 64] |= bitOf(index);
        return true;
    }

    template <class T>
    void closeUp(BlockList<T>& list)
    {
        auto end = m_first;
        for (auto index = m_first; index < list.size(); ++index) {
            if ((index - m_first) % 64 == 0) {
                m_starts.push_back(end);
            }
            if (stays(index)) {
                std::swap(list[end++], list[index]);
            }
        }
        list.shrinkTo(end);
    }

    /// After closeUp().
    std::uint32_t placeOf(std::size_t index) const
    {
        if (index >= m_first) {
            const auto word = (index - m_first) / 64;
            index =
                m_starts[word] + static_cast<std::size_t>(std::popcount(m_bits[word] & (bitOf(index) - 1)));
        }
        return static_cast<std::uint32_t>(index);
    }

private:
    std::uint64_t bitOf(std::size_t index) const { return 1ULL << ((index - m_first) % 64); }
    bool stays(std::size_t index) const { return (m_bits[(index - m_first) / 64] & bitOf(index)) != 0; }

    std::size_t m_first;
    std::vector<std::uint64_t> m_bits;
    /// For each word of bits, where the first of its survivors goes.
    std::vector<std::size_t> m_starts;
};

} // namespace

ValueId Values::add(Node node)
{
    limits::require(++m_addedCount, limits::kObjects, "the number of objects");
    return static_cast<ValueId>(m_nodes.add(node));
}

ValueId Values::add(Kind kind, std::uint64_t bits, DType dtype)
{
    return add({kind, dtype, 0, static_cast<std::uint32_t>(bits), static_cast<std::uint32_t>(bits >> 32)});
}

void Values::placeItems(Node& container, std::span<const ValueId> items)
{
    if (items.size() > BlockList<ValueId>::kFirstBlockSize) {
        container.index = static_cast<std::uint32_t>(m_lists.add({items.begin(), items.end()}));
        container.length = kGrowing;
        return;
    }
    if (items.size() > m_runs.roomInBlock()) {
        while (m_runs.roomInBlock() > 0) {
            m_runs.add(kNoValue);
        }
    }
    container.index = static_cast<std::uint32_t>(m_runs.size());
    for (const auto id : items) {
        m_runs.add(id);
    }
    container.length = static_cast<std::uint8_t>(items.size());
}

const Values::Node& Values::shared(ValueId id)
{
    auto& node = m_nodes[id];
    if (isContainer(node.kind) && node.length != kGrowing) {
        const auto run = items(id);
        node.index = static_cast<std::uint32_t>(m_lists.add({run.begin(), run.end()}));
        node.length = kGrowing;
    }
    return node;
}

std::span<ValueId> Values::items(ValueId container)
{
    const auto& node = m_nodes[container];
    return node.length == 0       ? std::span<ValueId>()
        : node.length == kGrowing ? std::span(m_lists[node.index])
                                  : std::span(&m_runs[node.index], node.length);
}

void Values::append(ValueId container, std::span<const ValueId> items)
{
    if (auto& node = m_nodes[container]; node.length == 0) {
        placeItems(node, items);
    } else {
        auto& list = m_lists[shared(container).index];
        list.insert(list.end(), items.begin(), items.end());
    }
}

ValueId Values::keepOnly(ValueId root, const Level& level)
{
    Survivors nodes(level.nodes, m_nodes.size());
    Survivors texts(level.texts, m_texts.size());
    Survivors lists(level.lists, m_lists.size());
    std::vector<ValueId> pending;
    const auto reach = [&](ValueId id) {
        if (id != kNoValue && nodes.keep(id)) {
            pending.push_back(id);
        }
    };
    for (reach(root); !pending.empty();) {
        const auto& node = m_nodes[pending.back()];
        pending.pop_back();
        if (node.isText()) {
            texts.keep(node.index);
        } else if (node.length != kGrowing || lists.keep(node.index)) {
            std::ranges::for_each(itemsOf(node), reach);
        }
    }
    nodes.closeUp(m_nodes);
    texts.closeUp(m_texts);
    lists.closeUp(m_lists);

    const auto renumbered = [&](ValueId id) {
        return id == kNoValue ? id : static_cast<ValueId>(nodes.placeOf(id));
    };
    for (auto at = level.lists; at < m_lists.size(); ++at) {
        std::ranges::transform(m_lists[at], m_lists[at].begin(), renumbered);
    }
    std::vector<ValueId> runs;
    for (auto at = level.nodes; at < m_nodes.size(); ++at) {
        if (auto& node = m_nodes[at]; node.isText() || node.length == kGrowing) {
            node.index = (node.isText() ? texts : lists).placeOf(node.index);
        } else {
            std::ranges::transform(itemsOf(node), std::back_inserter(runs), renumbered);
        }
    }
    m_runs.shrinkTo(level.runs);
    std::span<const ValueId> rest(runs);
    for (auto at = level.nodes; !rest.empty(); ++at) {
        if (auto& node = m_nodes[at]; node.length > 0 && node.length != kGrowing) {
            placeItems(node, rest.first(node.length));
            rest = rest.subspan(node.length);
        }
    }
    return renumbered(root);
}

ValueId Values::addNone()
{
    return add(Kind::None, 0);
}

ValueId Values::addBool(bool flag)
{
    return add(Kind::Bool, flag ? 1 : 0);
}

ValueId Values::addInt(std::int64_t number)
{
    return add(Kind::Int, static_cast<std::uint64_t>(number));
}

ValueId Values::addUnsigned(std::uint64_t number)
{
    return number > INT64_MAX ? addText(std::to_string(number), Kind::BigInt) : add(Kind::Int, number);
}

ValueId Values::addFloat(double number, DType dtype)
{
    return add(Kind::Float, std::bit_cast<std::uint64_t>(number), dtype);
}

void Values::chargeText(std::uint64_t sizeBytes)
{
    m_textBytes += sizeBytes;
    limits::require(m_textBytes, limits::kTextBytes, "the size in bytes of all names and text");
}

ValueId Values::addText(std::string text, Kind kind)
{
    chargeText(text.size() + 8);
    return add(kind, m_texts.add(std::move(text)));
}

ValueId Values::addBytes(SourcePtr bytes)
{
    chargeText(64);
    m_bytes.push_back(std::move(bytes));
    return add(Kind::Bytes, m_bytes.size() - 1);
}

ValueId Values::addCopy(Kind kind, std::span<const ValueId> items)
{
    Node node{kind};
    placeItems(node, items);
    return add(node);
}

ValueId Values::addObject(ValueId callee, ValueId arguments)
{
    return addCopy(Kind::Object, std::array{callee, arguments, kNoValue, kNoValue, kNoValue, kNoValue});
}

ValueId Values::addTensor(Array array)
{
    limits::require(m_arrays.size() + 1, limits::kTensors, "the number of tensors");
    return add(Kind::Tensor, m_arrays.add(std::move(array)));
}

void Values::put(ValueId dict, std::string key, ValueId value)
{
    append(dict, std::array{addText(std::move(key)), value});
}

std::optional<double> Value::number() const
{
    if (const auto whole = integer()) {
        return static_cast<double>(*whole);
    }
    return is(Kind::Float) ? std::optional(std::bit_cast<double>(node().bits())) : std::nullopt;
}

const std::string& Value::text() const
{
    static const std::string empty;
    return *this && node().isText() ? m_values->m_texts[node().index] : empty;
}

SourcePtr Value::bytes() const
{
    return is(Kind::Bytes) ? m_values->m_bytes[node().index] : nullptr;
}

std::vector<Value> Value::list() const
{
    std::vector<Value> result;
    if (isSequence() || is(Kind::Set)) {
        for (const auto id : items()) {
            result.emplace_back(*m_values, id);
        }
    }
    return result;
}

Value Value::operator[](std::string_view key) const
{
    const auto self = meaning();
    if (self.is(Kind::Dict)) {
        const auto entries = self.items();
        for (std::size_t i = 0; i + 1 < entries.size(); i += 2) {
            if (const Value name(*m_values, entries[i]);
                name.is(Kind::Text) && m_values->m_texts[name.node().index] == key) {
                return Value(*m_values, entries[i + 1]).meaning();
            }
        }
    } else if (const auto state = self.part(State); state.is(Kind::Dict) && !self.part(DictItems)) {
        return state[key];
    } else if (self.is(Kind::Object)) {
        for (const auto dict : attributeDicts(self)) {
            if (const auto found = dict[key]) {
                return found;
            }
        }
    }
    return {};
}

std::vector<Member> Value::members() const
{
    std::vector<Member> result;
    forEachMember(
        [&](std::string_view key, Value value, auto) { result.push_back({std::string(key), value}); });
    return result;
}

void Value::forEachMember(const OnMember& take) const
{
    const auto self = meaning();
    bool isEmpty = true;
    const auto addEntries = [&](Value dict) {
        std::uint64_t keyBytes = 0;
        for (std::size_t entry = 0, count = dict.size(); entry < count; ++entry) {
            // A pickled optimizer keys its state by the parameters themselves, which have no name.
            const auto key = dict.keyAt(entry);
            const auto made = key.is(Kind::Text) ? ""
                : key.is(Kind::Tensor)           ? std::to_string(entry)
                                                 : key.label();
            const auto& label = key.is(Kind::Text) ? key.text() : made;
            limits::require(
                keyBytes += label.size(), limits::kTextBytes, "the size in bytes of all names and text");
            take(label, dict.valueAt(entry), key.is(Kind::Text) ? &label : nullptr);
            isEmpty = false;
        }
    };
    const auto addItems = [&](Value sequence, std::string_view prefix) {
        for (std::size_t index = 0, count = sequence.size(); index < count; ++index) {
            take(fmt::format("{}{}", prefix, index), sequence.at(index), nullptr);
            isEmpty = false;
        }
    };
    if (self.is(Kind::Dict)) {
        addEntries(self);
    } else if (!self.is(Kind::Object)) {
        addItems(self, "");
    } else {
        const auto dicts = attributeDicts(self);
        std::ranges::for_each(dicts, addEntries);
        addItems(self.part(ListItems), "");
        // A named tuple has only its arguments, and Python counts them from 0.
        const auto state = self.part(State);
        if (const auto arguments = self.part(Arguments); arguments.isSequence()) {
            addItems(arguments, isEmpty && !state ? "" : "argument ");
        }
        if (state && dicts.empty()) {
            take("state", state, nullptr);
        }
    }
}

std::uint64_t Value::asCount(std::string_view what) const
{
    const auto whole = integer();
    if (!whole || *whole < 0) {
        throw FormatError(
            fmt::format("{} is {}, expected a whole number from 0 up", what, *this ? label() : "missing"));
    }
    return static_cast<std::uint64_t>(*whole);
}

Shape Value::asShape(std::string_view what) const
{
    if (!isSequence()) {
        throw FormatError(
            fmt::format("{} is {}, expected a list of numbers", what, *this ? label() : "missing"));
    }
    limits::require(size(), limits::kRank, "the number of dimensions");
    Shape shape(size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        shape[axis] = at(axis).asCount(what);
    }
    return shape;
}

Datum Value::toDatum(std::size_t mostValues) const
{
    std::vector<ValueId> ancestors;
    return copy(mostValues, ancestors);
}

Datum Value::copy(std::size_t& budget, std::vector<ValueId>& ancestors) const
{
    const auto self = meaning();
    if (budget == 0) {
        return "...";
    }
    budget -= std::min(budget, 1 + self.text().size() / kBytesPerCopiedValue);
    switch (self.kind()) {
    case Kind::None: return {};
    case Kind::Bool: return self.isTrue();
    case Kind::Int: return static_cast<std::int64_t>(self.node().bits());
    case Kind::Float: return Real{std::bit_cast<double>(self.node().bits()), self.node().dtype};
    case Kind::BigInt: {
        const auto number = parseUnsigned(self.text());
        return number ? Datum(*number) : Datum(self.text());
    }
    case Kind::Text:
    case Kind::Global: return self.text();
    case Kind::Bytes: return counted(self.bytes()->size(), "byte");
    case Kind::Tensor: return fmt::format("{} {}", self.array()->dtypeName(), shapeText(self.array()->shape));
    default: break;
    }
    if (ancestors.size() >= kDeepestCopy || std::ranges::find(ancestors, self.id()) != ancestors.end()) {
        return "...";
    }

    ancestors.push_back(self.id());
    Datum result;
    if (self.is(Kind::Object)) {
        const auto dicts = attributeDicts(self);
        if (dicts.empty()) {
            const auto arguments = self.part(Arguments).copy(budget, ancestors).text();
            result = fmt::format("{}({})", self.className(),
                arguments.starts_with('[') ? arguments.substr(1, arguments.size() - 2) : "");
        } else {
            result = dicts.front().copy(budget, ancestors);
        }
    } else if (self.is(Kind::Dict)) {
        Datum::Map map;
        for (std::size_t entry = 0; entry < self.size() && budget > 0; ++entry) {
            auto key = self.keyAt(entry).copy(budget, ancestors).text();
            map.emplace_back(std::move(key), self.valueAt(entry).copy(budget, ancestors));
        }
        if (map.size() < self.size()) {
            map.emplace_back("...", counted(self.size() - map.size(), "more key"));
        }
        result = std::move(map);
    } else {
        Datum::List list;
        for (std::size_t index = 0; index < self.size() && budget > 0; ++index) {
            list.push_back(self.at(index).copy(budget, ancestors));
        }
        if (list.size() < self.size()) {
            list.emplace_back(fmt::format("... {} more", withCommas(self.size() - list.size())));
        }
        result = std::move(list);
    }
    ancestors.pop_back();
    return result;
}

std::string Value::label() const
{
    return is(Kind::Text) ? text() : toDatum(16).text();
}

std::string childPath(std::string_view parent, std::string_view key)
{
    std::string path(parent.empty() ? key.size() : parent.size() + 1 + key.size(), '/');
    parent.copy(path.data(), parent.size());
    key.copy(path.data() + path.size() - key.size(), key.size());
    return path;
}

} // namespace ckptview
