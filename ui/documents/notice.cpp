#include "ui/documents/notice.h"

#include "ui/addresses.h"
#include "ui/look.h"
#include "ui/theme/flat_style.h"

#include <QPushButton>

#include <utility>

namespace ckptview::ui {

namespace {

struct Advice {
    Mark mark;
    const char* headline;
    const char* hint;
    /// Each a button's words and its command.
    std::vector<std::pair<const char*, const char*>> steps;
};

Advice adviceFor(const Failure& failure, const QString& origin)
{
    const std::pair again("Try again", "reload");
    const std::pair browse("Browse its folder", "browse");
    if (failure.remedy == Remedy::OpenAsRun) {
        return {Mark::Note, "This is more than one checkpoint", "", {{"Open as a run", "as-run"}, browse}};
    }
    if (failure.remedy == Remedy::OpenAsRuns) {
        return {
            Mark::Note, "This is more than one run", "", {{"Set the runs side by side", "as-runs"}, browse}};
    }
    if (failure.remedy == Remedy::SetRemoteCommand) {
        return {Mark::Warning, "The host needs ckptview-cli", "",
            {{"Copy it to the host…", "copy-program"}, {"Remote command…", "remote-command"},
                {"Reconnect", "reload"}}};
    }
    switch (failure.kind) {
    case ErrorKind::Unreachable:
        if (!sshHostOf(origin).isEmpty()) {
            return {Mark::Warning, "It cannot be reached", "That says nothing of the files.",
                {{"Reconnect", "reload"}, {"Remote command…", "remote-command"},
                    {"Change the address…", "replace"}}};
        }
        return {Mark::Warning, "It cannot be reached",
            origin.startsWith("http")
                ? "That says nothing of the file. A password or signature is not kept between starts."
                : "That says nothing of the files.",
            {{"Reconnect", "reload"}, {"Change the address…", "replace"}}};
    case ErrorKind::Missing:
        if (isAddress(origin)) {
            return {Mark::Warning, "It is not there", "", {{"Change the address…", "replace"}, again}};
        }
        return {Mark::Warning, "It is not there", "It may have been moved, or its disk may not be mounted.",
            {{"Find it…", "replace"}, again}};
    case ErrorKind::Denied:
        return {Mark::Warning, "It may not be read", "Its owner can change the permissions.",
            {again, {"Copy the path", "copy-path"}}};
    case ErrorKind::Truncated:
    case ErrorKind::Changed:
        return {Mark::Error, "It is not whole",
            "If it is still being written or copied, wait for that to end.", {again, browse}};
    case ErrorKind::Shortage:
        return {Mark::Warning, "There is no room to open it", "That says nothing of the file.",
            {{"Close the other tabs and try again", "make-room"}, again}};
    default:
        return {Mark::Error, "It cannot be opened", "", {{"Open another file…", "replace"}, browse, again}};
    }
}

} // namespace

Notice::Notice()
    : m_icon(new QLabel)
    , m_headline(plainLabel())
    , m_text(plainLabel())
    , m_remark(dimLabel())
    , m_buttons(new QHBoxLayout)
{
    m_headline->setFont(fontOf(Type::Verdict));
    for (auto* label : {m_icon, m_headline, m_text, m_remark}) {
        label->setAlignment(Qt::AlignCenter);
    }
    auto* column = columnOf({{}, m_icon, m_headline, m_text, m_remark, rowOf({{}, m_buttons, {}}), {}});
    column->setSpacing(px(12));
    auto* centre = panelOf(column);
    centre->setMaximumWidth(px(640));
    setLayout(rowOf({{centre, 1}}));
}

void Notice::say(
    std::optional<Mark> mark, const QString& headline, const QString& text, const std::vector<Step>& steps)
{
    m_icon->setPixmap(statusIcon(mark).pixmap(px(32)));
    m_icon->setVisible(mark.has_value());
    setOrHide(m_headline, headline);
    setOrHide(m_text, text);
    addRemark({});
    // The button that was just pressed may still be running.
    for (auto* button : findChildren<QPushButton*>()) {
        button->hide();
        button->deleteLater();
    }
    for (const auto& step : steps) {
        auto* button = new QPushButton(step.text);
        button->setProperty(kAccentProperty, mark && &step == &steps.front());
        connect(button, &QPushButton::clicked, this, step.action);
        m_buttons->addWidget(button);
    }
}

void Notice::addRemark(const QString& remark)
{
    setOrHide(m_remark, remark);
}

void Notice::explain(
    const Failure& failure, const QString& origin, const std::function<void(const QString&)>& ask)
{
    const auto advice = adviceFor(failure, origin);
    std::vector<Step> steps;
    for (const auto& step : advice.steps) {
        steps.push_back({step.first, [ask, name = step.second] { ask(name); }});
    }
    steps.push_back({"Close the tab", [ask] { ask("close"); }});
    say(advice.mark, advice.headline, (oneLine(failure.message.toStdString()) + "\n" + advice.hint).trimmed(),
        steps);
}

} // namespace ckptview::ui
