#include "ui/dialogs/address_dialog.h"

#include "core/io/error.h"
#include "ui/addresses.h"
#include "ui/look.h"
#include "ui/theme/flat_style.h"

#include <QBoxLayout>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

#include <utility>

namespace ckptview::ui {

namespace {

/// Lays `parts` out over a row of buttons that ends with Cancel, and returns the others.
QList<QPushButton*> frameDialog(QDialog* dialog, const QString& title,
    std::initializer_list<LayoutItem> parts, const QStringList& actions)
{
    QList<QPushButton*> buttons;
    auto* row = rowOf({{}});
    for (const auto& text : actions + QStringList{"Cancel"}) {
        row->addWidget(buttons.emplace_back(new QPushButton(text)));
        buttons.back()->setObjectName(QString(text).remove('&'));
    }
    auto* column = columnOf(parts);
    column->addLayout(row);
    column->setContentsMargins(px(kPadding), px(kPadding), px(kPadding), px(kPadding));
    column->setSpacing(px(kGap));
    dialog->setLayout(column);
    dialog->setWindowTitle(title);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->resize(px(560), column->totalHeightForWidth(px(560)));
    buttons.front()->setDefault(true);
    buttons.front()->setProperty(kAccentProperty, true);
    QObject::connect(buttons.takeLast(), &QPushButton::clicked, dialog, &QDialog::reject);
    return buttons;
}

} // namespace

AddressDialog::AddressDialog(QWidget* parent, const QString& title, const QString& start,
    const QStringList& actions, const std::function<void(int action, const QString& path)>& chosen)
    : QDialog(parent)
{
    auto* address = new QLineEdit(start);
    address->setObjectName("address");
    auto* problem = plainLabel();
    problem->setObjectName("problem");
    problem->hide();
    auto* forms = new QFormLayout;
    forms->setVerticalSpacing(px(2));
    forms->setHorizontalSpacing(px(kPadding));
    for (const auto& [form, meaning] :
        {std::pair("host:/scratch/runs", "over ssh; the host reads the values"),
            {"hf://owner/name@revision", "a model on the hub; its page's address works too"},
            {"s3://bucket/prefix", "an object, or a prefix as a folder"},
            {"https://host/model.safetensors", "a file or a shard index on a web server"}}) {
        auto* example = plainLabel(form);
        example->setWordWrap(false);
        example->setMinimumWidth(0);
        forms->addRow(example, dimLabel(meaning));
    }
    const auto buttons =
        frameDialog(this, title, {labelFor("A&ddress", address), address, problem, forms}, actions);
    for (int action = 0; action < buttons.size(); ++action) {
        buttons[action]->setEnabled(!start.isEmpty());
        connect(address, &QLineEdit::textChanged, buttons[action],
            [button = buttons[action]](
                const QString& text) { button->setEnabled(!text.trimmed().isEmpty()); });
        connect(buttons[action], &QPushButton::clicked, this, [this, address, problem, chosen, action] {
            try {
                const auto path = pathOfTyped(address->text().trimmed());
                accept();
                chosen(action, path);
            } catch (const Error& error) {
                setOrHide(problem, "⚠ " + oneLine(error.what()));
                resize(width(), heightForWidth(width()));
            }
        });
    }
}

void askForRemoteCommand(QWidget* parent, const QString& host, const QString& current,
    const std::function<void(const QString&)>& chosen)
{
    auto* dialog = new QDialog(parent);
    auto* command = new QLineEdit(current);
    command->setObjectName("remoteCommand");
    command->setPlaceholderText(qEnvironmentVariable("CKPTVIEW_REMOTE_COMMAND", "ckptview-cli"));
    const auto buttons = frameDialog(dialog, "Remote command for " + host,
        {labelFor("&Remote command", command), command,
            dimLabel("What the host's shell runs to start ckptview-cli: its whole path, or a scheduler "
                     "before it, as in "
                     "“srun -p cpu ckptview-cli”. A change closes the connection.")},
        {"Save"});
    QObject::connect(buttons.front(), &QPushButton::clicked, dialog, [dialog, command, chosen] {
        dialog->accept();
        chosen(command->text().trimmed());
    });
    dialog->open();
}

} // namespace ckptview::ui
