#include "core/model/datum.h"

#include "core/model/small_float.h"

#include <algorithm>
#include <cmath>

namespace ckptview {

bool Real::operator==(const Real& other) const
{
    return value == other.value || (std::isnan(value) && std::isnan(other.value));
}

std::optional<double> Datum::number() const
{
    if (const auto* real = get<Real>()) {
        return real->value;
    }
    if (const auto* integer = get<std::int64_t>()) {
        return static_cast<double>(*integer);
    }
    if (const auto* large = get<std::uint64_t>()) {
        return static_cast<double>(*large);
    }
    return std::nullopt;
}

const Datum& memberOf(const Datum::Map& map, std::string_view key)
{
    static const Datum none;
    const auto found = std::ranges::find(map, key, &Datum::Map::value_type::first);
    return found == map.end() ? none : found->second;
}

const Datum& Datum::operator[](std::string_view key) const
{
    static const Map empty;
    return memberOf(get<Map>() != nullptr ? *get<Map>() : empty, key);
}

bool Datum::operator==(const Datum& other) const
{
    // As in Python, 1 equals 1.0.
    if ((get<Real>() == nullptr) != (other.get<Real>() == nullptr)) {
        return number() == other.number();
    }
    return m_value == other.m_value;
}

std::string Datum::text() const
{
    if (const auto* string = get<std::string>()) {
        return *string;
    }
    if (const auto* real = get<Real>()) {
        return shortestDigits(real->value, real->dtype);
    }
    if (const auto* integer = get<std::int64_t>()) {
        return std::to_string(*integer);
    }
    if (const auto* large = get<std::uint64_t>()) {
        return std::to_string(*large);
    }
    if (const auto* flag = get<bool>()) {
        return *flag ? "True" : "False";
    }
    if (const auto* list = get<List>()) {
        std::string text = "[";
        for (const auto& item : *list) {
            text.append(&item == list->data() ? "" : ", ").append(item.text());
        }
        return text += ']';
    }
    if (const auto* map = get<Map>()) {
        std::string text = "{";
        for (const auto& [key, value] : *map) {
            text.append(text.size() == 1 ? "" : ", ").append(key).append(": ").append(value.text());
        }
        return text += '}';
    }
    return "None";
}

} // namespace ckptview
