#pragma once

#include <QPushButton>

#include <cstdint>
#include <functional>

namespace ckptview::ui {

/// Stands before work that would take much from a server. It is hidden otherwise.
class FetchButton final : public QPushButton {
public:
    FetchButton();

    /// Begins `work` at once if it fetches little, and returns false; else says how much, and waits for a
    /// click.
    bool offer(std::uint64_t sizeBytes, std::function<void()> work);

private:
    std::function<void()> m_work;
};

} // namespace ckptview::ui
