#include "ui/pages/welcome_page.h"

#include "ui/look.h"

#include <QApplication>
#include <QListWidget>
#include <QPushButton>

namespace ckptview::ui {

WelcomePage::WelcomePage()
    : m_recent(new QListWidget)
{
    const int em = fontMetrics().height();
    auto* icon = new QLabel;
    icon->setPixmap(QApplication::windowIcon().pixmap(5 * em));
    auto* title = headingLabel("Drop a checkpoint here");
    title->setFont(fontOf(Type::Figure));
    auto* hint = dimLabel("Two files are compared. A run's folder shows its curves, and a sweep's sets its "
                          "runs side by side.\nPyTorch, "
                          "safetensors, MindSpore, ONNX, GGUF and NumPy. No code from a file is ever run.");
    for (auto* label : {icon, title, hint}) {
        label->setAlignment(Qt::AlignCenter);
    }
    const auto button = [this](const char* text, void (WelcomePage::*signal)()) {
        auto* made = new QPushButton(text);
        connect(made, &QPushButton::clicked, this, signal);
        return made;
    };
    auto* buttons = rowOf({{}, button("&Open…", &WelcomePage::openRequested),
        button("Open a fol&der…", &WelcomePage::folderRequested),
        button("Add a &place…", &WelcomePage::placeRequested),
        button("Open the &sample runs", &WelcomePage::sampleRequested), {}});
    m_recent->setAccessibleName("Recent files");
    m_recent->setTextElideMode(Qt::ElideMiddle);
    m_recent->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_recentPanel = panelOf(columnOf({headingLabel("Recent"), m_recent}));
    auto* column = columnOf({{}, icon, title, hint, buttons, m_recentPanel, {}});
    column->setSpacing(em);
    auto* centre = panelOf(column);
    centre->setMaximumWidth(46 * em);
    setLayout(rowOf({{centre, 1}}));
    connect(m_recent, &QListWidget::itemActivated, this,
        [this](const QListWidgetItem* item) { Q_EMIT pathChosen(item->text()); });
}

void WelcomePage::setRecentFiles(const QStringList& paths)
{
    m_recent->clear();
    m_recent->addItems(paths);
    m_recentPanel->setHidden(paths.isEmpty());
}

} // namespace ckptview::ui
