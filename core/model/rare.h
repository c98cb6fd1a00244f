#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace ckptview {

// NOLINTBEGIN(google-explicit-constructor): each stands in for the type that it holds.

/// A shared_ptr in half the room, for a member that is null in nearly all of a million objects.
template <class T>
class Rare {
public:
    Rare() = default;
    template <class Held>
    Rare(std::shared_ptr<Held> shared)
        : m_box(shared ? std::make_unique<Shared>(std::move(shared)) : nullptr)
    {
    }
    Rare(const Rare& other)
        : Rare(other ? *other.m_box : Shared())
    {
    }
    Rare(Rare&&) noexcept = default;
    Rare& operator=(Rare other) noexcept
    {
        m_box = std::move(other.m_box);
        return *this;
    }
    ~Rare() = default;

    explicit operator bool() const { return m_box != nullptr; }
    bool operator==(std::nullptr_t) const { return m_box == nullptr; }
    const T& operator*() const { return **m_box; }
    const T* operator->() const { return m_box->get(); }

private:
    using Shared = std::shared_ptr<const T>;
    std::unique_ptr<Shared> m_box;
};

/// The same for a string that is nearly always empty.
class RareText {
public:
    RareText& operator=(std::string_view text)
    {
        m_text = text.empty() ? nullptr : std::make_shared<std::string>(text);
        return *this;
    }
    operator std::string_view() const { return m_text ? std::string_view(*m_text) : std::string_view(); }
    bool operator==(std::string_view text) const { return text == std::string_view(*this); }
    bool empty() const { return !m_text; }

private:
    Rare<std::string> m_text;
};

// NOLINTEND(google-explicit-constructor)

} // namespace ckptview
