#include "core/formats/pickle/unpickler.h"

#include "core/formats/pickle/literals.h"
#include "core/formats/pickle/python_objects.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptview {
namespace {

constexpr std::uint64_t kMostImports = 20'000;
constexpr std::uint64_t kLongestGlobalBytes = 1000;

bool spells(const Import& import, std::string_view global)
{
    return global.size() == import.module.size() + 1 + import.name.size() && global.starts_with(import.module)
        && global.ends_with(import.name);
}

/// One spelling for the modules that Python 3 and NumPy 2 renamed.
std::string currentModuleName(std::string module)
{
    if (module == "__builtin__") {
        return "builtins";
    }
    if (module == "copy_reg") {
        return "copyreg";
    }
    if (module.starts_with("numpy._core")) {
        module.erase(6, 1);
    }
    return module;
}

bool constructsItsArgument(std::string_view global)
{
    return isOneOf(global,
        {"copyreg._reconstructor", "copyreg.__newobj__", "copyreg.__newobj_ex__",
            "pandas.core.indexes.base._new_Index", "pandas.core.indexes.datetimes._new_DatetimeIndex"});
}

class Unpickler {
public:
    Unpickler(const SourcePtr& source, ByteCursor& cursor, Checkpoint& checkpoint, PickleHooks& hooks)
        : m_source(source)
        , m_cursor(cursor)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
        , m_hooks(hooks)
        , m_python(checkpoint.values)
    {
    }

    ValueId run()
    {
        for (;;) {
            m_opcodeOffset = m_cursor.offset();
            const auto opcode = m_cursor.read<std::uint8_t>();
            if (opcode == '.') {
                break;
            }
            if (!pushAtom(opcode) && !fillContainer(opcode) && !construct(opcode) && !manageStack(opcode)) {
                fail(opcode == 0x97
                        ? "the pickle keeps its data in out-of-band buffers, which are not in the file"
                        : fmt::format("the pickle has the unknown or unsupported opcode 0x{:02x}", opcode));
            }
        }
        m_python.finish();
        return pop();
    }

private:
    [[noreturn]] void fail(const std::string& message) const { throw FormatError(m_opcodeOffset, message); }

    bool push(ValueId id)
    {
        if (m_height == m_stack.size()) {
            limits::require(m_height + m_marks.size(), limits::kObjects, "the depth of the pickle's stack");
            m_stack.emplace_back();
        }
        m_stack[m_height++] = id;
        return true;
    }

    ValueId top() const
    {
        if (m_height <= (m_marks.empty() ? 0 : m_marks.back())) {
            fail("the pickle takes a value from an empty stack");
        }
        return m_stack[m_height - 1];
    }

    ValueId pop() { return popLast(1).front(); }

    /// Valid until the next push.
    std::span<const ValueId> popLast(std::size_t count)
    {
        if (count > m_height - (m_marks.empty() ? 0 : m_marks.back())) {
            fail("the pickle takes a value from an empty stack");
        }
        m_height -= count;
        return std::span(m_stack).subspan(m_height, count);
    }

    std::span<const ValueId> popMarked()
    {
        if (m_marks.empty()) {
            fail("the pickle closes a group that it never opened");
        }
        const auto items = popLast(m_height - m_marks.back());
        m_marks.pop_back();
        return items;
    }

    template <class Length>
    SourcePtr takeRange()
    {
        const std::uint64_t length = m_cursor.read<Length>();
        m_cursor.skip(length);
        return sliceOf(m_source, m_cursor.offset() - length, length);
    }

    /// A long string is usually an array's bytes, so it stays on disk until that is known.
    template <class Length>
    bool pushText()
    {
        constexpr std::uint64_t kLongTextBytes = 4096;
        const std::uint64_t length = m_cursor.read<Length>();
        if (length < kLongTextBytes) {
            return push(m_values.addText(m_cursor.readString(length)));
        }
        m_cursor.skip(length);
        return push(m_python.addLongText(sliceOf(m_source, m_cursor.offset() - length, length)));
    }

    /// Small numbers and the constants recur for every tensor, so one node serves each.
    template <class Make>
    bool pushShared(std::size_t slot, Make make)
    {
        auto& id = m_shared.at(slot);
        if (!id) {
            id = make();
        }
        return push(*id);
    }

    bool pushAtom(std::uint8_t opcode)
    {
        switch (opcode) {
        case 'K': {
            const auto number = m_cursor.read<std::uint8_t>();
            return pushShared(number, [&] { return m_values.addInt(number); });
        }
        case 'N': return pushShared(256, [&] { return m_values.addNone(); });
        case 0x88: return pushShared(257, [&] { return m_values.addBool(true); });
        case 0x89: return pushShared(258, [&] { return m_values.addBool(false); });
        case ')': return pushShared(259, [&] { return m_values.addContainer(Kind::Tuple); });
        case 'M': return push(m_values.addInt(m_cursor.read<std::uint16_t>()));
        case 'J': return push(m_values.addInt(m_cursor.read<std::int32_t>()));
        case 0x8a:
            return push(addTwosComplement(m_values, m_cursor.readString(m_cursor.read<std::uint8_t>())));
        case 0x8b:
            return push(addTwosComplement(m_values, m_cursor.readString(m_cursor.read<std::uint32_t>())));
        case 'I':
        case 'L': return push(addIntegerLine(m_values, m_cursor.readLine()));
        case 'F': return push(m_values.addFloat(parseFloatLine(m_cursor.readLine())));
        case 'G':
            return push(
                m_values.addFloat(std::bit_cast<double>(__builtin_bswap64(m_cursor.read<std::uint64_t>()))));
        case 0x8c:
        case 'U': return pushText<std::uint8_t>();
        case 'X':
        case 'T': return pushText<std::uint32_t>();
        case 0x8d: return pushText<std::uint64_t>();
        case 'V': return push(m_values.addText(unescapeUnicodeLine(m_cursor.readLine())));
        case 'S': return push(m_values.addText(unquoteStringLine(m_cursor.readLine())));
        case 'C': return push(m_values.addBytes(takeRange<std::uint8_t>()));
        case 'B': return push(m_values.addBytes(takeRange<std::uint32_t>()));
        case 0x8e:
        case 0x96: return push(m_values.addBytes(takeRange<std::uint64_t>()));
        default: return false;
        }
    }

    bool pushContainer(Kind kind, std::span<const ValueId> items = {})
    {
        if (kind == Kind::Dict && items.size() % 2 != 0) {
            fail("a dict has a key without a value");
        }
        return push(m_values.addCopy(kind, items));
    }

    /// Adds to the container on top, or to the items of an object that derives from one.
    bool extend(Kind kind, std::span<const ValueId> items)
    {
        auto target = top();
        if (m_values[target].is(Kind::Object)) {
            const auto part = kind == Kind::Dict ? DictItems : ListItems;
            if (!m_values[target].part(part)) {
                const auto added = m_values.addContainer(kind == Kind::Dict ? kind : Kind::List);
                m_values.items(target)[part] = added;
            }
            target = m_values[target].part(part).id();
        } else if (!m_values[target].is(kind)) {
            fail("the pickle adds items to something that is not that kind of container");
        }
        if (kind == Kind::Dict && items.size() % 2 != 0) {
            fail("a dict has a key without a value");
        }
        limits::require(m_itemCount += items.size(), 2 * limits::kObjects, "the number of items");
        m_values.append(target, items);
        return true;
    }

    bool fillContainer(std::uint8_t opcode)
    {
        switch (opcode) {
        case 0x85:
        case 0x86:
        case 0x87: return pushContainer(Kind::Tuple, popLast(opcode - 0x84U));
        case 't': return pushContainer(Kind::Tuple, popMarked());
        case ']': return pushContainer(Kind::List);
        case 'l': return pushContainer(Kind::List, popMarked());
        case '}': return pushContainer(Kind::Dict);
        case 'd': return pushContainer(Kind::Dict, popMarked());
        case 0x8f: return pushContainer(Kind::Set);
        case 0x91: return pushContainer(Kind::Set, popMarked());
        case 'a': return extend(Kind::List, popLast(1));
        case 'e': return extend(Kind::List, popMarked());
        case 's': return extend(Kind::Dict, popLast(2));
        case 'u': return extend(Kind::Dict, popMarked());
        case 0x90: return extend(Kind::Set, popMarked());
        default: return false;
        }
    }

    ValueId addGlobal(const std::string& spelt, const std::string& name)
    {
        limits::require(spelt.size() + name.size(), kLongestGlobalBytes, "the length of an imported name");
        const auto module = currentModuleName(spelt);
        const auto global = module + "." + name;
        if (!m_importOf.contains(global)) {
            auto& imports = m_checkpoint.imports;
            const auto found =
                std::ranges::find_if(imports, [&](const Import& each) { return spells(each, global); });
            m_importOf[global] = static_cast<std::size_t>(found - imports.begin());
            if (found == imports.end()) {
                imports.push_back({.module = module, .name = name, .speltModule = spelt});
            }
            limits::require(imports.size(), kMostImports, "the number of imported names");
        }
        return m_values.addText(global, Kind::Global);
    }

    ValueId readGlobal()
    {
        const auto module = m_cursor.readLine();
        return addGlobal(module, m_cursor.readLine());
    }

    Import& importOf(Value global)
    {
        // A few names are called millions of times, and hashing their text each time would show.
        auto& [id, position] = m_recentImports.at(global.id() % m_recentImports.size());
        if (id != global.id()) {
            const auto found = m_importOf.find(global.text());
            if (found == m_importOf.end()) {
                fail("the pickle calls a name from outside itself");
            }
            id = global.id();
            position = found->second;
        }
        return m_checkpoint.imports[position];
    }

    bool pushCall(ValueId calleeId, ValueId argumentsId)
    {
        const auto callee = m_values[calleeId];
        const auto arguments = m_values[argumentsId];
        auto result = kNoValue;
        if (callee.is(Kind::Global)) {
            importOf(callee).isCalled = true;
            // Before protocol 4, this is how a class inside a class is named.
            if (arguments.at(0).is(Kind::Global) && callee.text() == "builtins.getattr"
                && arguments.at(1).is(Kind::Text)) {
                const auto outer = importOf(arguments.at(0));
                return push(addGlobal(outer.speltModule, outer.name + "." + arguments.at(1).text()));
            }
            if (arguments.at(0).is(Kind::Global) && constructsItsArgument(callee.text())) {
                importOf(arguments.at(0)).isCalled = true;
            }
            if (rebuildsJaxArray(callee.text())) {
                const auto function = arguments.at(0);
                if (function.is(Kind::Global)) {
                    importOf(function).isCalled = true;
                }
                // With any other function it may do anything.
                if (!function.is(Kind::Global)
                    || !function.text().starts_with("numpy.core.multiarray._rec")) {
                    importOf(callee).resultIsCalled = true;
                }
            }
            result = m_python.call(callee.text(), arguments);
            if (result == kNoValue) {
                result = m_hooks.call(callee.text(), arguments);
            }
        } else if (callee.part(Callee).is(Kind::Global)) {
            importOf(callee.part(Callee)).resultIsCalled = true;
        }
        return push(result != kNoValue ? result : m_values.addObject(calleeId, argumentsId));
    }

    bool construct(std::uint8_t opcode)
    {
        switch (opcode) {
        case 'c': return push(readGlobal());
        case 0x93: {
            const auto parts = popLast(2);
            if (m_values[parts[0]].text().empty() || m_values[parts[1]].text().empty()) {
                fail("an imported name is not text");
            }
            return push(addGlobal(m_values[parts[0]].text(), m_values[parts[1]].text()));
        }
        case 'R':
        case 0x81: {
            const auto parts = popLast(2);
            return pushCall(parts[0], parts[1]);
        }
        case 0x92: {
            const auto parts = popLast(3);
            auto arguments = m_values[parts[1]].items();
            std::vector<ValueId> all(arguments.begin(), arguments.end());
            m_values.chargeText(sizeof(ValueId) * all.size());
            all.push_back(parts[2]);
            return pushCall(parts[0], m_values.addContainer(Kind::Tuple, all));
        }
        case 'i': {
            const auto callee = readGlobal();
            return pushCall(callee, m_values.addCopy(Kind::Tuple, popMarked()));
        }
        case 'o': {
            const auto parts = popMarked();
            if (parts.empty()) {
                fail("an object has no class");
            }
            return pushCall(parts[0], m_values.addCopy(Kind::Tuple, parts.subspan(1)));
        }
        case 'b': {
            const auto state = pop();
            m_python.setState(top(), m_values[state]);
            if (const auto built = m_hooks.build(m_values[top()]); built != kNoValue) {
                m_values.become(top(), built);
            }
            return true;
        }
        case 'Q': return push(m_hooks.loadPersistent(m_values[pop()]));
        case 'P': return push(m_hooks.loadPersistent(m_values[m_values.addText(m_cursor.readLine())]));
        default: return false;
        }
    }

    /// Picklers count the memo up from 0 or 1; any other index goes to a map, so it allocates nothing.
    bool remember(std::uint64_t index)
    {
        limits::require(
            m_memo.size() + 8 * m_sparseMemo.size(), 2 * limits::kObjects, "the size of the pickle's memo");
        if (index == m_memo.size()) {
            m_memo.push_back(top());
        } else if (index <= m_memo.size() + 1) {
            m_memo.resize(std::max<std::size_t>(m_memo.size(), index + 1), kNoValue);
            m_memo[index] = top();
        } else {
            m_sparseMemo[index] = top();
        }
        return true;
    }

    bool recall(std::uint64_t index)
    {
        if (index < m_memo.size() && m_memo[index] != kNoValue) {
            return push(m_memo[index]);
        }
        const auto found = m_sparseMemo.find(index);
        if (found == m_sparseMemo.end()) {
            fail(fmt::format("the pickle recalls value {}, which it never stored", index));
        }
        return push(found->second);
    }

    std::uint64_t readIndexLine()
    {
        const auto index = parseUnsigned(trimmed(m_cursor.readLine()));
        if (!index) {
            fail("a memo index is not a number");
        }
        return *index;
    }

    bool manageStack(std::uint8_t opcode)
    {
        switch (opcode) {
        case 0x80:
            if (const auto protocol = m_cursor.read<std::uint8_t>(); protocol > 5) {
                fail(fmt::format("the pickle's protocol is {}, expected 0 to 5", protocol));
            }
            return true;
        case 0x95: m_cursor.skip(8); return true;
        case '(':
            limits::require(m_marks.size(), limits::kObjects, "the depth of the pickle's stack");
            m_marks.push_back(m_height);
            return true;
        case '0':
            if (!m_marks.empty() && m_marks.back() == m_height) {
                m_marks.pop_back();
            } else {
                pop();
            }
            return true;
        case '1': popMarked(); return true;
        case '2': return push(top());
        case 'q': return remember(m_cursor.read<std::uint8_t>());
        case 'r': return remember(m_cursor.read<std::uint32_t>());
        case 'p': return remember(readIndexLine());
        case 0x94: return remember(m_memo.size());
        case 'h': return recall(m_cursor.read<std::uint8_t>());
        case 'j': return recall(m_cursor.read<std::uint32_t>());
        case 'g': return recall(readIndexLine());
        default: return false;
        }
    }

    const SourcePtr& m_source;
    ByteCursor& m_cursor;
    Checkpoint& m_checkpoint;
    Values& m_values;
    PickleHooks& m_hooks;
    PythonObjects m_python;
    std::uint64_t m_opcodeOffset = 0;
    std::uint64_t m_itemCount = 0;
    /// Popping lowers `m_height` alone, so that what was popped can be read in place.
    std::vector<ValueId> m_stack;
    std::size_t m_height = 0;
    std::vector<std::size_t> m_marks;
    std::vector<ValueId> m_memo;
    std::unordered_map<std::uint64_t, ValueId> m_sparseMemo;
    std::unordered_map<std::string, std::size_t> m_importOf;
    std::array<std::pair<std::optional<ValueId>, std::size_t>, 61> m_recentImports;
    std::array<std::optional<ValueId>, 260> m_shared;
};

} // namespace

ValueId unpickle(const SourcePtr& source, ByteCursor& cursor, Checkpoint& checkpoint, PickleHooks& hooks)
{
    return Unpickler(source, cursor, checkpoint, hooks).run();
}

void noteCalled(Checkpoint& checkpoint, std::string_view global)
{
    for (auto& import : checkpoint.imports) {
        import.isCalled = import.isCalled || spells(import, global);
    }
}

} // namespace ckptview
