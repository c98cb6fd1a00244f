#include "ui/widgets/base_chooser.h"

#include "ui/dialogs/address_dialog.h"
#include "ui/look.h"

#include <QDir>
#include <QFileDialog>
#include <QMenu>

namespace ckptview::ui {

BaseChooser::BaseChooser(const QString& named, const QString& current)
    : QPushButton(current.isEmpty() ? "Merge into its base" : "Base")
{
    setObjectName("base");
    auto* menu = new QMenu(this);
    // Any other name is the hub's, and says nothing of where a copy lies.
    if (QDir::isAbsolutePath(named) && named != current) {
        menu->addAction(withoutMnemonics(oneLine(named.toStdString())), this,
            [this, named] { Q_EMIT baseChosen(named); });
    }
    for (const bool isFolder : {true, false}) {
        menu->addAction(
            isFolder ? "Choose the base's &folder…" : "Choose the base's f&ile…", this, [this, isFolder] {
                const auto* title = "The model that the adapter was trained on";
                if (const auto path = isFolder ? QFileDialog::getExistingDirectory(this, title)
                                               : QFileDialog::getOpenFileName(this, title);
                    !path.isEmpty()) {
                    Q_EMIT baseChosen(path);
                }
            });
    }
    menu->addAction("Give the base's a&ddress…", this, [this] {
        (new AddressDialog(this, "The adapter's base", {}, {"Merge"}, [this](int, const QString& path) {
            Q_EMIT baseChosen(path);
        }))->open();
    });
    if (!current.isEmpty()) {
        menu->addAction("Show the adapter &alone", this, [this] { Q_EMIT baseChosen({}); });
    }
    setMenu(menu);
}

} // namespace ckptview::ui
