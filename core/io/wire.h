#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace ckptview {

/// Values as bytes, for the program on another machine. Nothing depends on the processor or the compiler.
class WireWriter {
public:
    void number(std::uint64_t value);
    void real(double value);
    void wide(long double value);
    void text(std::string_view value);

    std::string bytes;
};

/// Reads what another program wrote, as warily as a file. Its errors are of the kind Unreachable, since they
/// say nothing of any checkpoint.
class WireReader {
public:
    /// `root` is the address of the host, such as "ssh://gpu". Both must outlive the reader.
    WireReader(std::string_view bytes, std::string_view root)
        : m_rest(bytes)
        , m_root(root)
    {
    }

    std::uint64_t number(std::uint64_t most = UINT64_MAX);
    double real();
    long double wide();
    std::string_view text();
    /// The length of a list, whose items take this much memory each.
    std::size_t count(std::size_t itemBytes);

    bool atEnd() const { return m_rest.empty(); }
    /// Whether the path lies on the host. No answer may lead us to a file anywhere else.
    bool isOnHost(std::string_view path) const;
    void require(bool holds) const;

private:
    std::string_view next(std::uint64_t sizeBytes);

    std::string_view m_rest;
    std::string_view m_root;
    std::uint64_t m_memoryBytes = 0;
};

[[noreturn]] void throwGarbled();

/// Lets a struct travel, member by member. It stops compiling when the struct gains one that is not named.
// NOLINTBEGIN(bugprone-macro-parentheses): `Type` is a type.
#define CKPTVIEW_WIRE(Type, ...)                                                                             \
    inline auto membersOf(Type& whole_)                                                                      \
    {                                                                                                        \
        auto& [__VA_ARGS__] = whole_;                                                                        \
        return std::tie(__VA_ARGS__);                                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

// An enum travels if lastOf() gives its last value. What a struct must hold to be used safely goes into an
// overload of isSound(). Any other type has overloads of putValue() and takeValue().

template <class T>
void putValue(WireWriter& out, const T& value)
{
    if constexpr (std::same_as<T, double>) {
        out.real(value);
    } else if constexpr (std::same_as<T, long double>) {
        out.wide(value);
    } else if constexpr (std::signed_integral<T>) {
        out.number(static_cast<std::uint64_t>(value < 0 ? ~value : value) << 1 | (value < 0 ? 1 : 0));
    } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
        out.number(static_cast<std::uint64_t>(value));
    } else if constexpr (std::same_as<T, std::string>) {
        out.text(value);
    } else if constexpr (requires { value.has_value(); }) {
        out.number(value ? 1 : 0);
        if (value) {
            putValue(out, *value);
        }
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
        std::apply([&](const auto&... items) { (putValue(out, items), ...); }, value);
    } else if constexpr (requires { value.size(); }) {
        out.number(value.size());
        for (const auto& item : value) {
            putValue(out, item);
        }
    } else {
        putValue(out, membersOf(const_cast<T&>(value)));
    }
}

template <class T>
void takeValue(WireReader& in, T& value)
{
    if constexpr (std::same_as<T, double>) {
        value = in.real();
    } else if constexpr (std::same_as<T, long double>) {
        value = in.wide();
    } else if constexpr (std::signed_integral<T>) {
        const auto bits = in.number(static_cast<std::uint64_t>(std::numeric_limits<T>::max()) << 1 | 1);
        value = (bits & 1) != 0 ? ~static_cast<T>(bits >> 1) : static_cast<T>(bits >> 1);
    } else if constexpr (std::integral<T>) {
        value = static_cast<T>(in.number(std::numeric_limits<T>::max()));
    } else if constexpr (std::is_enum_v<T>) {
        value = static_cast<T>(in.number(static_cast<std::uint64_t>(lastOf(T{}))));
    } else if constexpr (std::same_as<T, std::string>) {
        value = in.text();
    } else if constexpr (requires { value.has_value(); }) {
        if (in.number(1) == 1) {
            takeValue(in, *(value = typename T::value_type{}));
        }
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
        std::apply([&](auto&... items) { (takeValue(in, items), ...); }, value);
    } else if constexpr (requires { value.emplace_back(); }) {
        for (auto left = in.count(sizeof(typename T::value_type)); left > 0; --left) {
            takeValue(in, value.emplace_back());
        }
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (auto left = in.count(sizeof(typename T::value_type)); left > 0; --left) {
            typename T::key_type key{};
            takeValue(in, key);
            in.require(!value.contains(key));
            takeValue(in, value[key]);
        }
    } else if constexpr (requires { typename T::key_type; }) {
        std::vector<typename T::key_type> keys;
        takeValue(in, keys);
        value.insert(keys.begin(), keys.end());
    } else {
        auto members = membersOf(value);
        takeValue(in, members);
        if constexpr (requires { isSound(value, in); }) {
            in.require(isSound(value, in));
        }
    }
}

template <class... T>
std::string toWire(const T&... values)
{
    WireWriter out;
    (putValue(out, values), ...);
    return std::move(out.bytes);
}

/// The reader's bytes must be one value, and no more.
template <class T>
T fromWire(WireReader in)
{
    T value{};
    takeValue(in, value);
    in.require(in.atEnd());
    return value;
}

} // namespace ckptview
