#pragma once

#include <QStyleOptionTab>

// The part of FlatStyle that paints tabs.

namespace ckptview::ui {

void paintTab(QPainter& painter, const QStyleOptionTab& tab, const QWidget* bar, int mnemonicFlag);
QSize sizeOfTab(const QStyleOptionTab& tab, const QWidget* bar);

} // namespace ckptview::ui
