#pragma once

#include "core/model/array.h"
#include "core/model/datum.h"
#include "core/model/ids.h"
#include "core/model/value_storage.h"

#include <deque>
#include <optional>
#include <span>

namespace ckptview {

enum class Kind : std::uint8_t {
    None,
    Bool,
    Int,
    BigInt, ///< Beyond int64, kept as text.
    Float,
    Text,
    Bytes,
    List,
    Tuple,
    Set,
    Dict,
    Global, ///< A Python name, such as "torch.float16"; never imported.
    Object, ///< What calling a global would have made; never called.
    Tensor,
};

/// The items of an Object. Any but the callee may be kNoValue.
enum ObjectPart : std::uint8_t {
    Callee,
    Arguments,
    State,
    ListItems,
    DictItems,
    /// What the object means to a reader of the checkpoint: a module's state_dict, a config node's content.
    StandsFor,
    ObjectPartCount,
};

class Value;

/// The arena of a file's values. They refer to each other by id, since pickles share and cycle.
class Values {
public:
    ValueId addNone();
    ValueId addBool(bool flag);
    ValueId addInt(std::int64_t number);
    ValueId addUnsigned(std::uint64_t number);
    ValueId addFloat(double number, DType dtype = DType::Float64);
    ValueId addText(std::string text, Kind kind = Kind::Text);
    ValueId addBytes(SourcePtr bytes);
    /// A Dict's items are its keys and values in turn.
    ValueId addContainer(Kind kind, const std::vector<ValueId>& items = {}) { return addCopy(kind, items); }
    ValueId addCopy(Kind kind, std::span<const ValueId> items);
    ValueId addDict() { return addContainer(Kind::Dict); }
    ValueId addObject(ValueId callee, ValueId arguments);
    ValueId addTensor(Array array);

    std::span<ValueId> items(ValueId container) { return m_items[m_nodes[container].index()].view(); }
    void append(ValueId container, std::span<const ValueId> items)
    {
        m_items[m_nodes[container].index()].append(items);
    }
    /// A second id for what `id` is now, which a later become() of `id` leaves alone.
    ValueId addAlias(ValueId id) { return add(m_nodes[id].kind, m_nodes[id].bits, m_nodes[id].dtype); }
    Array& array(ValueId tensor) { return m_arrays[m_nodes[tensor].index()]; }
    void put(ValueId dict, std::string key, ValueId value);
    /// Every reference to `id` now sees `replacement`.
    void become(ValueId id, ValueId replacement) { m_nodes[id] = m_nodes[replacement]; }
    /// Charges memory that a file causes beyond its values to the limit on text.
    void chargeText(std::uint64_t sizeBytes);

    std::size_t size() const { return m_nodes.size(); }
    Value operator[](ValueId id) const;

private:
    friend class Value;

    struct Node {
        Kind kind;
        DType dtype;
        /// The number itself, or a position in one of the tables below.
        std::uint64_t bits;
        std::size_t index() const { return bits; }
    };

    ValueId add(Kind kind, std::uint64_t bits, DType dtype = DType::Float64);

    BlockList<Node> m_nodes;
    BlockList<std::string> m_texts;
    std::deque<SourcePtr> m_bytes;
    BlockList<ItemList> m_items;
    std::deque<Array> m_arrays;
    std::uint64_t m_textBytes = 0;
};

struct Member;

/// A view of one value. Asking for what is not there gives an absent Value, an empty text or no
/// number, so that a chain of look-ups needs one check at its end.
class Value {
public:
    Value() = default;
    Value(const Values& values, ValueId id)
        : m_values(&values)
        , m_id(id)
    {
    }

    explicit operator bool() const { return m_id != kNoValue; }
    ValueId id() const { return m_id; }
    /// None if absent.
    Kind kind() const { return *this ? node().kind : Kind::None; }
    bool is(Kind wanted) const { return kind() == wanted; }
    bool isSequence() const { return is(Kind::List) || is(Kind::Tuple); }
    bool isTrue() const { return (is(Kind::Bool) || is(Kind::Int)) && node().bits != 0; }

    std::optional<std::int64_t> integer() const;
    /// Of an Int or a Float.
    std::optional<double> number() const;
    /// Of a Text, BigInt or Global.
    const std::string& text() const;
    SourcePtr bytes() const;
    const Array* array() const;

    std::span<const ValueId> items() const;
    /// Entries of a Dict; otherwise items.
    std::size_t size() const { return items().size() / (is(Kind::Dict) ? 2 : 1); }
    Value at(std::size_t index) const;
    Value keyAt(std::size_t entry) const { return at(2 * entry); }
    Value valueAt(std::size_t entry) const { return at(2 * entry + 1); }
    std::vector<Value> list() const;

    Value part(ObjectPart which) const { return is(Kind::Object) ? at(which) : Value(); }
    /// The global that made an Object.
    const std::string& className() const { return part(Callee).text(); }
    /// Follows StandsFor.
    Value meaning() const;
    /// A Dict's entry or an Object's attribute, by meaning.
    Value operator[](std::string_view key) const;
    /// The children that paths go through: entries, items, attributes.
    std::vector<Member> members() const;

    /// A size or an offset; throws FormatError, naming `what`, unless it is a whole number from 0 up.
    std::uint64_t asCount(std::string_view what) const;
    Shape asShape(std::string_view what) const;

    /// A copy, cut short past `mostValues`. Tensors and objects become descriptions.
    Datum toDatum(std::size_t mostValues = 100'000) const;
    /// One short line, as a key in a path or a summary.
    std::string label() const;

private:
    const Values::Node& node() const { return m_values->m_nodes[m_id]; }
    Datum copy(std::size_t& budget, std::vector<ValueId>& ancestors) const;

    const Values* m_values = nullptr;
    ValueId m_id = kNoValue;
};

struct Member {
    std::string key;
    Value value;
};

inline Value Values::operator[](ValueId id) const
{
    return {*this, id};
}

// Every look-up is made of these two, and GCC would not inline them by itself.
[[gnu::always_inline]] inline std::span<const ValueId> Value::items() const
{
    switch (kind()) {
    case Kind::List:
    case Kind::Tuple:
    case Kind::Set:
    case Kind::Dict:
    case Kind::Object: return m_values->m_items[node().index()].view();
    default: return {};
    }
}

[[gnu::always_inline]] inline Value Value::at(std::size_t index) const
{
    const auto all = items();
    return index < all.size() ? Value(*m_values, all[index]) : Value();
}

inline std::optional<std::int64_t> Value::integer() const
{
    return is(Kind::Int) ? std::optional(static_cast<std::int64_t>(node().bits)) : std::nullopt;
}

inline Value Value::meaning() const
{
    auto value = *this;
    // Bounded, because a forged file can make the chain a ring.
    for (int step = 0; step < 8 && value.part(StandsFor); ++step) {
        value = value.part(StandsFor);
    }
    return value;
}

/// Joins with "/"; the root is "".
std::string childPath(std::string_view parent, std::string_view key);

} // namespace ckptview
