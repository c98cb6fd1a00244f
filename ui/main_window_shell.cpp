#include "core/io/file_system.h"
#include "ui/addresses.h"
#include "ui/documents/run_document.h"
#include "ui/main_window.h"
#include "ui/palette.h"
#include "ui/places/sidebar.h"
#include "ui/widgets/column_layout.h"
#include "ui/workspace.h"

#include <QEvent>
#include <QMenuBar>
#include <QSplitter>
#include <QStackedWidget>
#include <QToolButton>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace ckptview::ui {

// The part of MainWindow that lays out its frame, and keeps the palette and the session.

namespace {

void listCommands(const QMenu& menu, const QMenu* skipped, std::vector<Destination>& listed)
{
    for (auto* action : menu.actions()) {
        if (action->menu() != nullptr && action->menu() != skipped) {
            Q_EMIT action->menu()->aboutToShow();
            listCommands(*action->menu(), skipped, listed);
        } else if (action->menu() == nullptr && action->isEnabled() && !action->isSeparator()
            && action->objectName() != "Go to") {
            const auto plain = [](QString text) {
                return text.replace(QRegularExpression("&(.)"), "\\1").replace('\t', "  ");
            };
            listed.push_back({Glyph::Command, plain(action->text()), plain(menu.title()),
                action->shortcut().toString().replace('+', ' '), [target = QPointer(action)] {
                    if (target) {
                        target->trigger();
                    }
                }});
        }
    }
}

std::shared_ptr<const std::vector<PlaceEntry>> entriesOfRuns(const std::vector<RunPtr>& runs)
{
    std::vector<PlaceEntry> entries;
    for (const auto& run : runs) {
        const auto name = fileNameOf(run->layout.folder);
        if (!run->folder.empty()) {
            entries.push_back({PlaceEntry::Kind::Run, name, run->layout.folder});
        }
        for (const auto& point : run->points) {
            entries.push_back(
                {PlaceEntry::Kind::Checkpoint, name + "/" + fileNameOf(point.path), point.path});
        }
    }
    return std::make_shared<const std::vector<PlaceEntry>>(std::move(entries));
}

} // namespace

void MainWindow::addSidebar(bool readsSshConfig)
{
    m_sidebar = new Sidebar(m_preferences.places());
    offerHosts(readsSshConfig);
    auto* splitter = new QSplitter;
    splitter->addWidget(m_sidebar);
    splitter->addWidget(m_stack);
    splitter->setHandleWidth(1);
    splitter->setChildrenCollapsible(false);
    splitter->setStretchFactor(1, 1);
    splitter->setSizes({px(kSidebarWidth), 1000});
    m_stack->setMinimumWidth(px(320));
    setCentralWidget(panelOf(rowOf({splitter})));
    m_sidebar->setHidden(m_sidebar->isEmpty() || m_preferences.isSidebarFolded());

    connect(
        m_sidebar, &Sidebar::pathChosen, this, [this](const QString& path) { m_workspace->open({path}); });
    connect(m_sidebar, &Sidebar::ticksChanged, m_workspace, &Workspace::showTicked);
    connect(m_sidebar, &Sidebar::paletteRequested, this, &MainWindow::showPalette);
    connect(m_sidebar, &Sidebar::placesChanged, this,
        [this](const QStringList& places) { m_preferences.setPlaces(places); });
    connect(
        m_workspace, &Workspace::changed, this, [this] { m_sidebar->setStatuses(m_workspace->statuses()); });
    connect(m_workspace, &Workspace::placeFound, this, [this](const QString& path) {
        m_sidebar->addPlace(path, false);
        m_sidebar->setVisible(m_sidebar->isVisible() || !m_preferences.isSidebarFolded());
    });
    connect(m_workspace, &Workspace::browsingRequested, this, [this](const QString& folder) {
        m_sidebar->addPlace(folder, false);
        m_sidebar->show();
    });
}

void MainWindow::toggleSidebar()
{
    m_preferences.setSidebarFolded(m_sidebar->isVisible());
    m_sidebar->setHidden(m_sidebar->isVisible());
}

void MainWindow::addTopRow()
{
    auto* fold = new QToolButton;
    fold->setIcon(glyphIcon(Glyph::Sidebar));
    fold->setAutoRaise(true);
    fold->setFocusPolicy(Qt::NoFocus);
    fold->setAccessibleName("Sidebar");
    fold->setToolTip("Show or fold the sidebar (Ctrl+B)");
    m_menus->setNativeMenuBar(false);
    // On Windows it would keep the system's font for menus until it has a parent.
    m_menus->setFont(fontOf(Type::Body));
    m_menus->setFixedSize(m_menus->sizeHint());
    m_menuRow = panelOf(rowOf({m_menus, {}, fold}));
    m_menuRow->layout()->setContentsMargins(px(kGap), 0, px(kGap), 0);
    m_menuRow->layout()->setSpacing(0);
    m_menuRow->setParent(centralWidget());
    m_sidebar->setMinimumWidth(m_menuRow->sizeHint().width());
    auto* goTo = new PaletteButton;
    m_goTo = goTo;
    m_goTo->setParent(centralWidget());
    m_sidebar->installEventFilter(this);
    centralWidget()->installEventFilter(this);

    connect(fold, &QToolButton::clicked, this, &MainWindow::toggleSidebar);
    connect(goTo, &QPushButton::clicked, this, &MainWindow::showPalette);
    connect(m_workspace, &Workspace::additionRequested, this, [this](QPoint position) {
        QMenu menu(this);
        for (const auto* name : {"Open", "Open folder", "Open an address", "Go to", "Reopen a closed tab"}) {
            menu.addAction(findChild<QAction*>(name));
        }
        menu.addMenu(m_recentMenu);
        menu.exec(position);
    });
}

void MainWindow::arrangeTopRow()
{
    const bool isFolded = m_sidebar->isHidden();
    const int searchWidth = px(128);
    m_menuRow->setGeometry(
        0, 0, isFolded ? m_sidebar->minimumWidth() : m_sidebar->width(), px(kTabHeight) - 1);
    m_goTo->setGeometry(centralWidget()->width() - searchWidth - px(kPadding),
        px(kTabHeight - kControlHeight) / 2, searchWidth, px(kControlHeight));
    m_goTo->setVisible(isFolded);
    m_workspace->reserveEnds(isFolded ? m_menuRow->width() : 0, isFolded ? searchWidth + px(kPadding) : 0);
}

bool MainWindow::eventFilter(QObject* watched, QEvent* event)
{
    if (event->type() == QEvent::Resize || event->type() == QEvent::ShowToParent
        || event->type() == QEvent::HideToParent) {
        arrangeTopRow();
    }
    return QMainWindow::eventFilter(watched, event);
}

void MainWindow::showPalette()
{
    updateCommands();
    Destinations all{.entries = {m_sidebar->listedOnServers()},
        .open = [this](const QString& path) { m_workspace->open({path}); },
        .openTyped = [this](const QString& typed) { openTyped({typed}); }};
    const auto tabs = m_workspace->records();
    const auto places = placesOfTabs(tabs);
    QStringList shown;
    for (int step = 0; step < tabs.size(); ++step) {
        const int index = (m_workspace->currentIndex() + step) % m_workspace->count();
        const auto& tab = tabs[index];
        const QPointer document(static_cast<Document*>(m_workspace->widget(index)));
        const auto bringUp = [this, document] {
            m_workspace->setCurrentIndex(m_workspace->indexOf(document));
        };
        // The tab in front is the last that anyone wants to go to, and its tensors are the first.
        all.listed.insert(all.listed.end() - std::min(step, 1),
            {glyphOf(tab.kind), tab.title, places[index], "Tab", bringUp});
        shown << tab.paths;
        if (auto survey = document->surveyShown()) {
            all.tensors.push_back({std::move(survey), tab.title + "  " + places[index],
                [document, bringUp](const QString& path) {
                    if (document) {
                        bringUp();
                        document->showPage("tensors");
                        document->select(path);
                    }
                }});
        }
        if (const auto* run = qobject_cast<RunDocument*>(document)) {
            all.entries.push_back(entriesOfRuns(run->runs()));
        }
    }
    for (const auto& path : m_preferences.recentFiles()) {
        if (!shown.contains(path)) {
            all.listed.push_back({Glyph::Checkpoint, path.section('/', -1),
                shortPath(path.section('/', 0, -2)), "Recent", [open = all.open, path] { open(path); }});
        }
    }
    for (const auto* title : m_menus->actions()) {
        Q_EMIT title->menu()->aboutToShow();
        listCommands(*title->menu(), m_recentMenu, all.listed);
    }
    if (m_palette == nullptr) {
        m_palette = new Palette(centralWidget());
    }
    m_palette->open(std::move(all), m_sidebar->localPlaces());
}

void MainWindow::beginSession(bool restoresTabs)
{
    const auto session = m_preferences.session().value_or(Session());
    if (restoresTabs) {
        m_sidebar->restore(session);
        m_sidebar->setHidden(m_sidebar->isEmpty() || m_preferences.isSidebarFolded());
        m_workspace->restore(session.tabs, session.current);
    } else {
        m_workspace->rememberAsClosed(session.tabs);
        updateCommands();
    }
    m_keepsSession = true;
    // Not only on closing, which a window that is killed at logout never gets to.
    m_sessionTimer.setSingleShot(true);
    m_sessionTimer.setInterval(2000);
    connect(&m_sessionTimer, &QTimer::timeout, this, &MainWindow::saveSession);
}

void MainWindow::saveSession()
{
    m_preferences.setHiddenColumns(hiddenColumns());
    if (m_keepsSession) {
        Session session{m_workspace->records(), m_workspace->currentIndex()};
        m_sidebar->describeIn(session);
        m_preferences.setSession(session);
    }
}

} // namespace ckptview::ui
