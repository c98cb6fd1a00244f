#pragma once

#include "core/model/array.h"
#include "core/model/block_list.h"
#include "core/model/datum.h"
#include "core/model/ids.h"

#include <deque>
#include <functional>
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

    /// Valid until the container grows, or becomes another.
    std::span<ValueId> items(ValueId container);
    /// `items` may not be its own.
    void append(ValueId container, std::span<const ValueId> items);
    /// A second id for what `id` is now, which a later become() of `id` leaves alone.
    ValueId addAlias(ValueId id) { return add(shared(id)); }
    Array& array(ValueId tensor) { return m_arrays[m_nodes[tensor].index]; }
    void put(ValueId dict, std::string key, ValueId value);
    /// Every reference to `id` now sees `replacement`.
    void become(ValueId id, ValueId replacement) { m_nodes[id] = shared(replacement); }
    /// Holds a text that is no value for as long as the values.
    const std::string& hold(std::string text) { return m_texts[m_texts.add(std::move(text))]; }
    /// Charges memory that a file causes beyond its values to the limit on text.
    void chargeText(std::uint64_t sizeBytes);

    /// How far the arena was filled at some time.
    struct Level {
        std::size_t nodes = 0;
        std::size_t texts = 0;
        std::size_t runs = 0;
        std::size_t lists = 0;
    };
    Level level() const { return {m_nodes.size(), m_texts.size(), m_runs.size(), m_lists.size()}; }
    /// Of the values that were added since `level`, drops those that `root` does not reach, and numbers the
    /// rest anew. Returns the new id of `root`. No older value may have changed since.
    ValueId keepOnly(ValueId root, const Level& level);

    std::size_t size() const { return m_nodes.size(); }
    /// With those that were dropped: a measure of the file's size, for budgets.
    std::size_t addedCount() const { return m_addedCount; }
    Value operator[](ValueId id) const;

private:
    friend class Value;

    /// The `length` of a container whose items are in m_lists.
    static constexpr std::uint8_t kGrowing = UINT8_MAX;

    struct Node {
        Kind kind = Kind::None;
        DType dtype = DType::Float64;
        /// Of a container's run in m_runs.
        std::uint8_t length = 0;
        /// A position in one of the tables below, or with `high` the number itself.
        std::uint32_t index = 0;
        std::uint32_t high = 0;

        std::uint64_t bits() const { return std::uint64_t{high} << 32 | index; }
        bool isText() const { return kind == Kind::Text || kind == Kind::Global || kind == Kind::BigInt; }
    };

    std::span<const ValueId> itemsOf(const Node& node) const
    {
        return node.length == 0       ? std::span<const ValueId>()
            : node.length == kGrowing ? std::span(m_lists[node.index])
                                      : std::span(&m_runs[node.index], node.length);
    }

    ValueId add(Node node);
    ValueId add(Kind kind, std::uint64_t bits, DType dtype = DType::Float64);
    void placeItems(Node& container, std::span<const ValueId> items);
    /// The node, with any items moved to where they can grow, and so where a copy of it sees them too.
    const Node& shared(ValueId id);

    BlockList<Node> m_nodes;
    BlockList<std::string> m_texts;
    std::deque<SourcePtr> m_bytes;
    /// Nearly all of a pickle's containers get a few items at once, and lie here one after another.
    BlockList<ValueId> m_runs;
    BlockList<std::vector<ValueId>> m_lists;
    BlockList<Array> m_arrays;
    std::size_t m_addedCount = 0;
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
    bool isTrue() const { return (is(Kind::Bool) || is(Kind::Int)) && node().bits() != 0; }

    std::optional<std::int64_t> integer() const;
    /// Of an Int or a Float.
    std::optional<double> number() const;
    /// Of a Text, BigInt or Global.
    const std::string& text() const;
    SourcePtr bytes() const;
    const Array* array() const { return is(Kind::Tensor) ? &m_values->m_arrays[node().index] : nullptr; }

    std::span<const ValueId> items() const
    {
        return *this ? m_values->itemsOf(node()) : std::span<const ValueId>();
    }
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
    /// `heldKey` is the key as the arena holds it; null for one that is made, such as a position.
    using OnMember = std::function<void(std::string_view key, Value value, const std::string* heldKey)>;
    void forEachMember(const OnMember& take) const;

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

inline Value Value::at(std::size_t index) const
{
    const auto all = items();
    return index < all.size() ? Value(*m_values, all[index]) : Value();
}

inline std::optional<std::int64_t> Value::integer() const
{
    return is(Kind::Int) ? std::optional(static_cast<std::int64_t>(node().bits())) : std::nullopt;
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
