#include "ui/theme/tab_style.h"

#include "ui/theme/flat_style.h"
#include "ui/theme/icons.h"
#include "ui/theme/theme.h"

#include <QPainter>
#include <QTabBar>

namespace ckptview::ui {
namespace {

constexpr int kTabMargin = 12;

struct TabParts {
    bool isDocument;
    QString name;
    QString detail;
    int nameWidth;
    int detailWidth;
    /// A document's tab keeps its Mark as its data.
    QVariant status;

    TabParts(const QStyleOptionTab& tab, const QWidget* bar)
        : isDocument(bar != nullptr && bar->property(kDocumentsProperty).toBool())
        , name(tab.text.section('\t', 0, 0))
        , detail(tab.text.section('\t', 1))
        // Always as wide as when it is chosen, so that choosing moves no tab.
        , nameWidth(QFontMetrics(font(true)).size(Qt::TextShowMnemonic, name).width() + 1)
        , detailWidth(detail.isEmpty() ? 0
                  : isDocument
                  ? QFontMetrics(fontOf(Type::Body)).size(Qt::TextShowMnemonic, detail).width() + px(7)
                  : static_cast<int>(badgeWidth(detail)) + px(6))
    {
        nameWidth = std::min(nameWidth, px(360));
        detailWidth = std::min(detailWidth, px(240));
        if (const auto* tabs = qobject_cast<const QTabBar*>(bar); tabs != nullptr && isDocument) {
            status = tabs->tabData(tab.tabIndex);
        }
    }

    int statusWidth() const { return status.isValid() ? px(kIconSize + 7) : 0; }

    QFont font(bool isChosen) const
    {
        auto made = fontOf(isDocument ? Type::Strong : Type::Heading);
        made.setWeight(isChosen ? QFont::DemiBold : QFont::Medium);
        return made;
    }
};

} // namespace

QSize sizeOfTab(const QStyleOptionTab& tab, const QWidget* bar)
{
    const TabParts parts(tab, bar);
    const int icon = tab.icon.isNull() ? 0 : px(kIconSize + 6);
    return {parts.nameWidth + parts.detailWidth + parts.statusWidth() + icon + 2 * px(kTabMargin)
            + std::max(tab.rightButtonSize.width(), 0),
        px(kTabHeight)};
}

void paintTab(QPainter& painter, const QStyleOptionTab& tab, const QWidget* bar, int mnemonicFlag)
{
    const TabParts parts(tab, bar);
    const bool isChosen = tab.state.testFlag(QStyle::State_Selected);
    const auto& whole = tab.rect;
    auto room =
        whole.adjusted(px(kTabMargin), 0, -px(kTabMargin) - std::max(tab.rightButtonSize.width(), 0), 0);
    painter.save();
    if (parts.isDocument) {
        painter.fillRect(
            whole.adjusted(0, 0, 0, isChosen ? 0 : -1), isChosen ? colours().page : colours().sidebar);
        painter.fillRect(whole.right(), whole.top(), 1, whole.height(), colours().divider);
    }
    if (isChosen) {
        painter.fillRect(parts.isDocument ? QRect(whole.left(), whole.top(), whole.width(), 2)
                                          : QRect(room.left(), whole.bottom() - 1, room.width(), 2),
            colours().accent);
    }
    if (tab.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange)) {
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(colours().accent, 1.5));
        painter.drawRoundedRect(whole.adjusted(4, 5, -4, -5), px(kRadius), px(kRadius));
    }
    if (!tab.icon.isNull()) {
        tab.icon.paint(&painter,
            {room.left(), room.center().y() - px(kIconSize) / 2 + 1, px(kIconSize), px(kIconSize)},
            Qt::AlignCenter, QIcon::Normal, isChosen && parts.isDocument ? QIcon::On : QIcon::Off);
        room.setLeft(room.left() + px(kIconSize + 6));
    }
    if (parts.status.isValid()) {
        paintMark(painter,
            QRectF(room.right() + px(2) - px(kIconSize), room.top(), px(kIconSize), room.height()),
            static_cast<Mark>(parts.status.toInt()), true);
        room.setRight(room.right() - parts.statusWidth());
    }
    const auto drawWords = [&](const QString& words, const QFont& font, const QColor& colour) {
        painter.setFont(font);
        painter.setPen(colour);
        painter.drawText(room, Qt::AlignVCenter | mnemonicFlag,
            painter.fontMetrics().elidedText(
                words, Qt::ElideMiddle, std::min(room.width() + 1, px(360)), Qt::TextShowMnemonic));
    };
    drawWords(parts.name, parts.font(isChosen),
        !tab.state.testFlag(QStyle::State_Enabled)                    ? colours().border
            : isChosen || tab.state.testFlag(QStyle::State_MouseOver) ? colours().text
                                                                      : colours().muted);
    room.setLeft(room.left() + parts.nameWidth + px(6));
    if (parts.isDocument) {
        drawWords(parts.detail, fontOf(Type::Body), colours().faint);
    } else if (!parts.detail.isEmpty()) {
        paintBadge(
            painter, room.left(), QRectF(room).center().y(), parts.detail, colours().muted, colours().grid);
    }
    painter.restore();
}

} // namespace ckptview::ui
