#pragma once

#include "ui/documents/document.h"

#include <QPushButton>
#include <QTabWidget>

namespace ckptview::ui {

/// A document's row of pages, with `buttons` and then "Export" at its right.
QTabWidget* pageTabsOf(Document* document, std::initializer_list<QWidget*> buttons);

/// A button that asks the window for a command, and leaves the focus where it is.
QPushButton* commandButton(Document* document, const QString& text, const QString& command);

/// Chooses between the weights as the framework computes them and the tensors that the files hold.
QWidget* viewSwitch(
    Document* document, ckptview::View shown, const std::function<void(ckptview::View)>& choose);

/// Shows the page with that object name; false if there is none.
bool showTabNamed(QTabWidget* tabs, const QString& name);

} // namespace ckptview::ui
