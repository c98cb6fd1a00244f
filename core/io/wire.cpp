#include "core/io/wire.h"

#include "core/io/byte_cursor.h"
#include "core/io/error.h"

#include <cmath>

namespace ckptview {

namespace {

/// A real is a number whose two low bits say what it is: curves are mostly whole steps and float32 values.
enum RealForm : std::uint8_t { WholeReal, NarrowReal, FullReal };

constexpr std::uint64_t kMostDecodedBytes = 2ULL << 30;
constexpr int kWideExponentBias = 1 << 15;

} // namespace

void throwGarbled()
{
    throw Error(
        ErrorKind::Unreachable, {}, "the program at the other end sent something that makes no sense");
}

void WireWriter::number(std::uint64_t value)
{
    for (; value >= 0x80; value >>= 7) {
        bytes += static_cast<char>(value | 0x80);
    }
    bytes += static_cast<char>(value);
}

void WireWriter::real(double value)
{
    if (!std::signbit(value) && value < 0x1p40 && value == std::floor(value)) {
        number(static_cast<std::uint64_t>(value) << 2 | WholeReal);
    } else if (std::abs(value) < 0x1p127 && static_cast<float>(value) == value) {
        number(NarrowReal);
        appendLittleEndian(bytes, static_cast<float>(value));
    } else {
        number(FullReal);
        appendLittleEndian(bytes, value);
    }
}

/// As an exponent and two doubles, which holds the 64 bits of x86 exactly.
void WireWriter::wide(long double value)
{
    int exponent = 0;
    const long double fraction = std::isfinite(value) ? std::frexp(value, &exponent) : value;
    const auto high = static_cast<double>(fraction);
    number(static_cast<unsigned>(exponent + kWideExponentBias));
    real(high);
    real(std::isfinite(value) ? static_cast<double>(fraction - high) : 0);
}

void WireWriter::text(std::string_view value)
{
    number(value.size());
    bytes += value;
}

void WireReader::require(bool holds) const
{
    if (!holds) {
        throwGarbled();
    }
}

std::string_view WireReader::next(std::uint64_t sizeBytes)
{
    require(sizeBytes <= m_rest.size());
    return std::exchange(m_rest, m_rest.substr(sizeBytes)).substr(0, sizeBytes);
}

std::uint64_t WireReader::number(std::uint64_t most)
{
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        const std::uint64_t byte = static_cast<unsigned char>(next(1).front());
        require(shift < 63 || byte < 2);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            require(value <= most);
            return value;
        }
    }
}

double WireReader::real()
{
    const auto form = number();
    if ((form & 3) == WholeReal) {
        return static_cast<double>(form >> 2);
    }
    require(form == NarrowReal || form == FullReal);
    return form == NarrowReal ? loadAt<float>(next(4), 0) : loadAt<double>(next(8), 0);
}

long double WireReader::wide()
{
    const int exponent = static_cast<int>(number(2ULL * kWideExponentBias)) - kWideExponentBias;
    const long double high = real();
    const double low = real();
    return std::ldexp(low == 0 ? high : high + low, exponent);
}

std::string_view WireReader::text()
{
    return next(number());
}

std::size_t WireReader::count(std::size_t itemBytes)
{
    const auto items = number(m_rest.size());
    m_memoryBytes += items * itemBytes;
    require(m_memoryBytes <= kMostDecodedBytes);
    return items;
}

bool WireReader::isOnHost(std::string_view path) const
{
    return path.starts_with(m_root) && (path.size() == m_root.size() || path[m_root.size()] == '/');
}

} // namespace ckptview
