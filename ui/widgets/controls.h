#pragma once

#include "ui/look.h"

#include <QButtonGroup>
#include <QPushButton>
#include <QScrollArea>

namespace ckptview::ui {

/// A choice among a few words, all in sight.
class Segments final : public QWidget {
    Q_OBJECT

public:
    Segments(const QString& name, const QStringList& choices);

    int current() const { return m_group.checkedId(); }
    void setCurrent(int index) { m_group.button(index)->setChecked(true); }

Q_SIGNALS:
    /// By the user.
    void chosen(int index);

private:
    void paintEvent(QPaintEvent* event) override;

    QButtonGroup m_group;
};

/// A count with its sign, which filters by it while it is pressed.
class Chip final : public QPushButton {
public:
    explicit Chip(Sign sign);

    QSize sizeHint() const override;

private:
    QString words() const;
    void paintEvent(QPaintEvent* event) override;

    Sign m_sign;
};

/// Words that act, in the colour of what they stand on.
class LinkButton final : public QPushButton {
public:
    explicit LinkButton(const QString& text);

    void setMark(Mark mark);
    QSize sizeHint() const override;

private:
    void paintEvent(QPaintEvent* event) override;

    Mark m_mark = Mark::Note;
};

/// A line of one pixel between two parts of a page.
QWidget* ruleOf(Qt::Orientation orientation);
/// Parts that touch, with a rule between each two.
QBoxLayout* ruledOf(Qt::Orientation orientation, std::initializer_list<LayoutItem> parts);
/// A part of a page, with the page's padding.
QWidget* sectionOf(QLayout* layout);
/// A heading, dim words beside it that give way, and controls at the right.
QBoxLayout* headingRow(const QString& title, QLabel* aside, std::initializer_list<QWidget*> controls = {});
/// Dim words on one line, cut short where there is no room.
QLabel* asideLabel(const QString& text = {});
/// Scrolls down, and never across.
QScrollArea* scrolling(QWidget* content);

} // namespace ckptview::ui
