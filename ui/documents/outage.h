#pragma once

#include "ui/jobs.h"

#include <QWidget>

#include <functional>

namespace ckptview::ui {

/// For a part of a page whose work failed. If a server is to blame, the part's tab says so and offers
/// Reconnect, which calls `retry`.
void retryAfterOutage(QWidget* part, const Failure& failure, std::function<void()> retry);

} // namespace ckptview::ui
