#include "ui/palette.h"

#include "ui/look.h"
#include "ui/strip.h"

#include <QApplication>
#include <QKeyEvent>
#include <QLineEdit>
#include <QListWidget>
#include <QPainter>
#include <QStyledItemDelegate>

#include <algorithm>
#include <memory>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr int kPaletteRowHeight = 28;

class DestinationDelegate final : public QStyledItemDelegate {
public:
    DestinationDelegate(QObject* parent, const std::vector<Destination>& rows)
        : QStyledItemDelegate(parent)
        , m_rows(rows)
    {
    }

    QSize sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& /*index*/) const override
    {
        return {px(100), px(kPaletteRowHeight)};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override
    {
        const auto& row = m_rows.at(static_cast<std::size_t>(index.row()));
        const bool isChosen = option.state.testFlag(QStyle::State_Selected);
        auto room = option.rect.adjusted(px(kGap), 0, -px(kGap), 0);
        painter->save();
        if (row.go && (isChosen || option.state.testFlag(QStyle::State_MouseOver))) {
            painter->setRenderHint(QPainter::Antialiasing);
            painter->setPen(Qt::NoPen);
            painter->setBrush(isChosen ? colours().selection : colours().grid);
            painter->drawRoundedRect(option.rect, px(kRadius), px(kRadius));
        }
        if (row.go) {
            paintGlyph(*painter, QRectF(room.left(), room.top(), px(kIconSize), room.height()), row.glyph,
                isChosen ? colours().accent : colours().faint);
        }
        room.setLeft(room.left() + px(kIconSize + kGap));
        const auto write = [&](const QString& text, Type type, const QColor& colour, int alignment) {
            painter->setFont(fontOf(type));
            painter->setPen(colour);
            QRect taken;
            painter->drawText(room, alignment | Qt::AlignVCenter,
                painter->fontMetrics().elidedText(text, Qt::ElideMiddle, room.width()), &taken);
            return taken.width() + px(kGap);
        };
        room.setRight(room.right() - write(row.note, Type::Caption, colours().faint, Qt::AlignRight));
        room.setLeft(room.left()
            + write(row.text, Type::Body, row.go ? colours().text : colours().faint, Qt::AlignLeft));
        if (room.width() > px(40)) {
            write(row.place, Type::Body, colours().faint, Qt::AlignLeft);
        }
        painter->restore();
    }

private:
    const std::vector<Destination>& m_rows;
};

} // namespace

Palette::Palette(QWidget* parent)
    : QWidget(parent)
    , m_words(new QLineEdit)
    , m_list(new QListWidget)
{
    m_words->setObjectName("paletteWords");
    m_words->setAccessibleName("Go to");
    m_words->setPlaceholderText("Go to a run, checkpoint, tab, tensor or command, or type a path or address");
    m_words->addAction(glyphIcon(Glyph::Search), QLineEdit::LeadingPosition);
    m_words->setFixedHeight(px(32));
    m_words->installEventFilter(this);
    m_list->setObjectName("paletteList");
    m_list->setAccessibleName("Matches");
    m_list->setFrameShape(QFrame::NoFrame);
    m_list->setFocusPolicy(Qt::NoFocus);
    m_list->setUniformItemSizes(true);
    m_list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_list->setItemDelegate(new DestinationDelegate(this, m_found));
    m_list->viewport()->setAttribute(Qt::WA_Hover);
    auto* keys = new ElidedLabel("↑ ↓ choose     Enter goes there     Esc closes");
    keys->setAlignment(Qt::AlignCenter);
    m_card = panelOf(columnOf({m_words, {m_list, 1}, keys}), px(10));
    m_card->setParent(this);
    parent->installEventFilter(this);
    connect(m_words, &QLineEdit::textChanged, this, [this] {
        m_list->setCurrentRow(-1);
        search();
    });
    connect(m_list, &QListWidget::clicked, this, [this](const QModelIndex& index) { go(index.row()); });
    hide();
}

Palette::~Palette()
{
    m_words->removeEventFilter(this);
}

void Palette::open(Destinations destinations, const QStringList& places)
{
    dismiss();
    m_focusBefore = QApplication::focusWidget();
    m_words->clear();
    m_searchJob.cancel();
    m_destinations = std::move(destinations);
    // A job for each, so that a place that hangs keeps no other back.
    for (const auto& place : places) {
        m_walkJobs.emplace_back().start(
            [path = toPath(place)] {
                return std::make_shared<const std::vector<PlaceEntry>>(everythingUnder(path));
            },
            [this](std::shared_ptr<const std::vector<PlaceEntry>> entries) {
                m_destinations.entries.push_back(std::move(entries));
                search();
            },
            [this](const Failure&) { search(); });
    }
    m_list->clear();
    present(m_destinations.listed);
    show();
    raise();
    m_words->setFocus();
}

void Palette::dismiss()
{
    m_isAwaited = false;
    m_searchJob.cancel();
    m_walkJobs.clear();
    releaseInBackground(std::make_shared<Destinations>(std::exchange(m_destinations, {})));
    const auto focus = std::exchange(m_focusBefore, nullptr);
    hide();
    if (focus) {
        focus->setFocus();
    }
}

bool Palette::isWalking() const
{
    return std::ranges::any_of(m_walkJobs, &Job::isRunning);
}

void Palette::search()
{
    m_searchJob.start(
        [all = m_destinations, words = m_words->text()] { return searchDestinations(all, words); },
        [this](std::vector<Destination> found) {
            present(std::move(found));
            if (m_isAwaited && (m_list->currentRow() >= 0 || !isWalking())) {
                m_isAwaited = false;
                go(m_list->currentRow());
            }
        });
}

void Palette::present(std::vector<Destination> found)
{
    if (!m_words->text().isEmpty() && (found.empty() || isWalking())) {
        found.push_back({.text = isWalking() ? "Still searching the places…" : "Nothing matches."});
    }
    // What the user moved to stays chosen when a place's results arrive.
    const auto chosen = m_list->currentRow() > 0 ? m_list->currentItem()->text() : QString();
    m_list->clear();
    m_found = std::move(found);
    for (const auto& row : m_found) {
        auto* item = new QListWidgetItem((row.text + " " + row.place).trimmed(), m_list);
        item->setFlags(row.go ? item->flags() : Qt::NoItemFlags);
        if (row.go && (m_list->currentRow() < 0 || item->text() == chosen)) {
            m_list->setCurrentItem(item);
        }
    }
    setGeometry(parentWidget()->rect());
    const int wide = std::min(px(680), width() - px(2 * kPadding));
    const int rows =
        std::clamp(std::min(m_list->count(), (height() - px(160)) / px(kPaletteRowHeight)), 1, 13);
    m_list->setFixedHeight(rows * px(kPaletteRowHeight));
    m_card->layout()->activate();
    m_card->setGeometry((width() - wide) / 2, px(56), wide, m_card->sizeHint().height());
    update();
}

void Palette::go(int row)
{
    if (row < 0 || !m_found.at(static_cast<std::size_t>(row)).go) {
        return;
    }
    const auto action = m_found[static_cast<std::size_t>(row)].go;
    dismiss();
    action();
}

bool Palette::eventFilter(QObject* watched, QEvent* event)
{
    const int key =
        watched == m_words && event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (key == Qt::Key_Up || key == Qt::Key_Down || key == Qt::Key_PageUp || key == Qt::Key_PageDown) {
        QApplication::sendEvent(m_list, event);
    } else if (key == Qt::Key_Return || key == Qt::Key_Enter) {
        m_isAwaited = m_list->currentRow() < 0 && (m_searchJob.isRunning() || isWalking());
        go(m_list->currentRow());
    } else if (key == Qt::Key_Escape) {
        dismiss();
    } else if (key != Qt::Key_Tab && key != Qt::Key_Backtab) {
        m_isAwaited = m_isAwaited && key == 0;
        const bool isLeft = watched == m_words && event->type() == QEvent::FocusOut
            && static_cast<QFocusEvent*>(event)->reason() != Qt::ActiveWindowFocusReason
            && static_cast<QFocusEvent*>(event)->reason() != Qt::PopupFocusReason;
        if (isVisible() && isLeft) {
            m_focusBefore = nullptr;
            dismiss();
        } else if (isVisible() && watched == parentWidget() && event->type() == QEvent::Resize) {
            search();
        }
        return false;
    }
    return true;
}

void Palette::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    auto veil = colours().page.lightness() < 128 ? colours().sidebar : colours().text;
    veil.setAlpha(colours().page.lightness() < 128 ? 170 : 60);
    painter.fillRect(rect(), veil);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(colours().border);
    painter.setBrush(colours().page);
    painter.drawRoundedRect(QRectF(m_card->geometry()).adjusted(0.5, 0.5, -0.5, -0.5), px(kGap), px(kGap));
}

void Palette::mousePressEvent(QMouseEvent* event)
{
    if (!m_card->geometry().contains(event->pos())) {
        dismiss();
    }
}

} // namespace ckptview::ui
