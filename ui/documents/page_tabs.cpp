#include "ui/documents/page_tabs.h"

#include "ui/look.h"
#include "ui/widgets/controls.h"

#include <QMenu>
#include <QTabBar>

#include <utility>

namespace ckptview::ui {

namespace {

/// In a narrow window, drops the buttons whose commands are in the menus too, so that the pages stay in
/// sight.
class PageTabs final : public QTabWidget {
public:
    std::vector<QWidget*> spare;

private:
    void resizeEvent(QResizeEvent* event) override
    {
        int room = width() - tabBar()->sizeHint().width() - cornerWidget()->sizeHint().width();
        for (const auto* button : spare) {
            room += button->isHidden() ? 0 : button->sizeHint().width() + px(kGap);
        }
        for (auto* button : spare) {
            room -= button->sizeHint().width() + px(kGap);
            button->setVisible(room >= 0);
        }
        QTabWidget::resizeEvent(event);
    }
};

} // namespace

QPushButton* commandButton(Document* document, const QString& text, const QString& command)
{
    auto* button = new QPushButton(text);
    button->setObjectName(command + "Button");
    button->setFocusPolicy(Qt::TabFocus);
    QObject::connect(button, &QPushButton::clicked, document,
        [document, command] { Q_EMIT document->commandRequested(command); });
    return button;
}

QTabWidget* pageTabsOf(Document* document, std::initializer_list<QWidget*> buttons)
{
    auto* exporter = new QPushButton(glyphIcon(Glyph::Export), "Export");
    exporter->setFocusPolicy(Qt::TabFocus);
    auto* menu = new QMenu(exporter);
    for (const auto& [text, command] : {std::pair("&Table in view as CSV…", "export-csv"),
             {"&All tables as CSV…", "export-all"}, {"&Report as HTML…", "export-html"}}) {
        menu->addAction(
            text, document, [document, name = QString(command)] { Q_EMIT document->commandRequested(name); });
    }
    exporter->setMenu(menu);
    auto* row = rowOf({});
    for (auto* button : buttons) {
        row->addWidget(button);
    }
    row->addWidget(exporter);
    row->setSpacing(px(kGap));
    auto* corner = panelOf(row);
    row->setContentsMargins(0, 0, px(kPadding), px(4));

    auto* tabs = new PageTabs;
    std::ranges::copy_if(buttons, std::back_inserter(tabs->spare),
        [](const QWidget* button) { return button->objectName().endsWith("Button"); });
    tabs->spare.push_back(exporter);
    tabs->setAccessibleName("Pages");
    tabs->setDocumentMode(true);
    tabs->setCornerWidget(corner);
    return tabs;
}

QWidget* viewSwitch(
    Document* document, ckptview::View shown, const std::function<void(ckptview::View)>& choose)
{
    auto* segments = new Segments("View", {"Decoded", "Stored"});
    segments->setToolTip(
        "The weights as the framework computes them, or the codes and scales that the files hold");
    segments->setCurrent(shown == ckptview::View::Stored ? 1 : 0);
    // Queued, since the choice replaces the switch.
    QObject::connect(
        segments, &Segments::chosen, document,
        [choose](int index) { choose(index == 1 ? ckptview::View::Stored : ckptview::View::Decoded); },
        Qt::QueuedConnection);
    return segments;
}

bool showTabNamed(QTabWidget* tabs, const QString& name)
{
    for (int index = 0; index < tabs->count(); ++index) {
        if (tabs->widget(index)->objectName() == name) {
            tabs->setCurrentIndex(index);
            return true;
        }
    }
    return false;
}

} // namespace ckptview::ui
