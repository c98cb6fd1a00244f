#include "ui/pages/welcome_page.h"

#include "ui/look.h"
#include "ui/session.h"
#include "ui/strip.h"

#include <QAbstractButton>
#include <QApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QScrollArea>

#include <utility>

namespace ckptview::ui {

namespace {

/// A row to click: an icon, what it opens, and a faint line about that.
class WelcomeRow final : public QAbstractButton {
public:
    WelcomeRow(Glyph glyph, const QString& title, const QString& detail, QString keys = {})
        : m_glyph(glyph)
        , m_keys(std::move(keys))
    {
        setAccessibleName(title);
        setAccessibleDescription(detail);
        setAttribute(Qt::WA_Hover);
        setCursor(Qt::PointingHandCursor);
        setFocusPolicy(Qt::TabFocus);
        setFixedHeight(px(46));
    }

    QSize sizeHint() const override { return {px(360), px(46)}; }

private:
    void keyPressEvent(QKeyEvent* event) override
    {
        if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
            click();
        } else {
            QAbstractButton::keyPressEvent(event);
        }
    }

    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(hasFocus() && window()->testAttribute(Qt::WA_KeyboardFocusChange)
                ? QPen(colours().accent)
                : Qt::NoPen);
        painter.setBrush(underMouse() ? colours().grid : colours().page);
        painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), px(kRadius), px(kRadius));
        const QRectF patch(px(kGap), px(kGap), px(30), px(30));
        painter.setPen(Qt::NoPen);
        painter.setBrush(m_keys.isNull() ? colours().grid : colours().selection);
        painter.drawRoundedRect(patch, px(kRadius), px(kRadius));
        paintGlyph(painter, patch.adjusted(px(7), px(7), -px(7), -px(7)), m_glyph,
            m_keys.isNull() ? colours().muted : colours().accent);
        const auto write = [&](const QString& words, Type type, const QColor& colour, int top,
                               int alignment) {
            const QRect line(px(48), px(top), width() - px(48 + kGap), px(16));
            painter.setFont(fontOf(type));
            painter.setPen(colour);
            painter.drawText(line, alignment | Qt::AlignVCenter,
                painter.fontMetrics().elidedText(words, Qt::ElideMiddle, line.width()));
        };
        write(accessibleName(), Type::Strong, colours().text, 7, Qt::AlignLeft);
        write(m_keys, Type::Caption, colours().faint, 7, Qt::AlignRight);
        write(accessibleDescription(), Type::Caption, colours().faint, 23, Qt::AlignLeft);
    }

    Glyph m_glyph;
    /// Null for a recent file.
    QString m_keys;
};

QWidget* welcomeList(const QString& title, QBoxLayout* rows)
{
    auto* heading = headingLabel(title);
    heading->setIndent(px(kGap));
    rows->setSpacing(0);
    return panelOf(columnOf({heading, rows, {}}));
}

} // namespace

WelcomePage::WelcomePage()
    : m_recent(new QVBoxLayout)
{
    auto* icon = new QLabel;
    icon->setPixmap(QApplication::windowIcon().pixmap(px(52)));
    auto* title = headingLabel("Drop a checkpoint here");
    title->setFont(fontOf(Type::Figure));
    auto* words = columnOf({title,
        dimLabel("PyTorch, safetensors, Keras, TensorFlow, JAX, MindSpore, ONNX, GGUF and NumPy, as files or "
                 "folders.")});
    words->setSpacing(px(2));
    auto* head = rowOf({icon, {words, 1}});
    head->setSpacing(px(kPadding));
    head->setContentsMargins(px(kGap), 0, 0, 0);

    auto* starts = new QVBoxLayout;
    const auto offer = [&](Glyph glyph, const QString& text, const char* detail, const char* keys,
                           const char* command) {
        auto* row = new WelcomeRow(glyph, text, detail, keys);
        connect(row, &QAbstractButton::clicked, this, [this, command] { Q_EMIT commandRequested(command); });
        starts->addWidget(row);
    };
    offer(Glyph::Checkpoint, "Open checkpoints…", "One is shown, two are compared, more are a run", "Ctrl O",
        "Open");
    offer(Glyph::Folder, "Open a folder…", "A model, a run's curves, or a sweep side by side", "Ctrl Shift O",
        "Open folder");
    offer(Glyph::Globe, "Open an address…", "Over ssh, on the hub, in S3 or on a web server", "Ctrl L",
        "Open an address");
    offer(Glyph::Sidebar, "Add a place…", "Keeps your experiments in the sidebar", "Ctrl Shift P",
        "Add a place");
    offer(Glyph::Search, "Go to…", "Any run, checkpoint, tensor or command", "Ctrl K", "Go to");
    offer(Glyph::Run, "Open the sample runs", "Small runs to try it on, one of which diverges", "",
        "Open the sample runs");
    m_recentPanel = welcomeList("Recent", m_recent);
    auto* lists = rowOf({{welcomeList("Start", starts), 1}, {m_recentPanel, 1}});
    lists->setSpacing(px(2 * kPadding));

    auto* column = columnOf({head, lists});
    column->setSpacing(px(28));
    auto* centre = panelOf(column);
    centre->setMaximumWidth(px(800));
    auto* scroller = new QScrollArea;
    scroller->setWidget(panelOf(columnOf({{}, rowOf({{}, {centre, 0}, {}}), {}}), px(kPadding)));
    scroller->setWidgetResizable(true);
    scroller->setFrameShape(QFrame::NoFrame);
    scroller->setFocusPolicy(Qt::NoFocus);
    setLayout(columnOf({new Strip(Qt::TopEdge, nullptr), {scroller, 1},
        new Strip(Qt::BottomEdge,
            rowOf({new ElidedLabel("No code from a file is ever run, and no file is changed.")}))}));
    layout()->setContentsMargins(0, 0, 0, 0);
    layout()->setSpacing(0);
}

void WelcomePage::setRecentFiles(const QStringList& paths)
{
    constexpr qsizetype kMostShown = 7;
    // The row that was just clicked may still be running.
    for (auto* row : m_recentPanel->findChildren<QAbstractButton*>()) {
        row->hide();
        row->deleteLater();
    }
    for (const auto& path : paths.mid(0, kMostShown)) {
        const auto name = path.section('/', -1);
        // Guessed from the name, since a look at a disk that is gone could hang.
        const bool isFile = QRegularExpression("\\.[A-Za-z]\\w*$").match(name).hasMatch();
        auto* row = new WelcomeRow(isFile ? Glyph::Checkpoint : Glyph::Folder, oneLine(name.toStdString()),
            oneLine(shortPath(path.section('/', 0, -2)).toStdString()));
        row->setToolTip(asTooltip(path));
        connect(row, &QAbstractButton::clicked, this, [this, path] { Q_EMIT pathChosen(path); });
        m_recent->addWidget(row);
    }
    m_recentPanel->setHidden(paths.isEmpty());
}

} // namespace ckptview::ui
