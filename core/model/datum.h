#pragma once

#include "core/model/array.h"

#include <cmath>
#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace ckptview {

/// Why a cell has no value. All are null in JSON, but the window tells them apart.
enum class Blank : std::uint8_t { None, NotApplicable, Unknown, Pending };

/// A number that is shown with the digits of its own dtype.
struct Real {
    double value = 0;
    DType dtype = DType::Float64;
    bool operator==(const Real& other) const;
};

/// A self-contained value of a result: a table's cell, a setting, a JSON document.
class Datum {
public:
    using List = std::vector<Datum>;
    using Map = std::vector<std::pair<std::string, Datum>>;

    // NOLINTBEGIN(google-explicit-constructor): results are written as literals.
    Datum(Blank blank = Blank::None)
        : m_value(blank)
    {
    }
    template <std::integral T>
    Datum(T number)
    {
        if constexpr (std::same_as<T, bool>) {
            m_value = number;
        } else if (std::cmp_greater(number, INT64_MAX)) {
            m_value = static_cast<std::uint64_t>(number);
        } else {
            m_value = static_cast<std::int64_t>(number);
        }
    }
    Datum(double number)
        : m_value(Real{number})
    {
    }
    Datum(Real number)
        : m_value(number)
    {
    }
    Datum(std::string text)
        : m_value(std::move(text))
    {
    }
    Datum(std::string_view text)
        : m_value(std::string(text))
    {
    }
    Datum(const char* text)
        : m_value(std::string(text))
    {
    }
    Datum(List list)
        : m_value(std::move(list))
    {
    }
    Datum(Map map)
        : m_value(std::move(map))
    {
    }
    template <class T>
    Datum(const std::vector<T>& items)
        : m_value(List(items.begin(), items.end()))
    {
    }
    template <class T>
    Datum(const std::optional<T>& maybe)
        : Datum(maybe ? Datum(*maybe) : Datum(Blank::NotApplicable))
    {
    }
    // NOLINTEND(google-explicit-constructor)

    /// One of Blank, bool, int64_t, uint64_t (only above the range of int64_t), Real, string, List, Map.
    template <class T>
    const T* get() const
    {
        return std::get_if<T>(&m_value);
    }
    template <class T>
    T* get()
    {
        return std::get_if<T>(&m_value);
    }
    bool isBlank() const { return get<Blank>() != nullptr; }
    std::optional<double> number() const;
    /// A map's member; blank if there is none.
    const Datum& operator[](std::string_view key) const;
    bool operator==(const Datum& other) const;

    /// On one line, much as Python would show it; a string stands without quotes.
    std::string text() const;

private:
    std::variant<Blank, bool, std::int64_t, std::uint64_t, Real, std::string, List, Map> m_value;
};

/// Blank if there is no such key.
const Datum& memberOf(const Datum::Map& map, std::string_view key);

/// A step as an integer, unless it has a fraction.
inline Datum wholeIfItIs(double number)
{
    return std::abs(number) < 1e15 && number == std::floor(number) ? Datum(static_cast<std::int64_t>(number))
                                                                   : Datum(number);
}

/// `text`, or a blank if it is empty.
inline Datum textOrBlank(std::string_view text)
{
    return text.empty() ? Datum(Blank::NotApplicable) : Datum(text);
}

} // namespace ckptview
