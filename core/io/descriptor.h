#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace ckptview {

/// An open file of the operating system, with the name to give in errors.
class Descriptor {
public:
    Descriptor(int number, std::string name)
        : m_number(number)
        , m_name(std::move(name))
    {
    }
    Descriptor(Descriptor&& other) noexcept
        : m_number(std::exchange(other.m_number, -1))
        , m_name(std::move(other.m_name))
    {
    }
    Descriptor& operator=(Descriptor&&) = delete;
    ~Descriptor();

    /// A file without a name in the temporary folder; it vanishes with the process.
    static Descriptor scratch();

    int number() const { return m_number; }
    const std::string& name() const { return m_name; }
    /// False if the file ends first.
    bool readAt(std::uint64_t offset, std::span<std::byte> out) const;
    void writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const;

private:
    int m_number;
    std::string m_name;
};

/// Throws an Error of `what` and the operating system's reason for the last failure.
[[noreturn]] void throwSystemError(const std::string& what);
[[noreturn]] void throwSystemError(const std::string& what, int code);

} // namespace ckptview
