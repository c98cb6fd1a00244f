#include "ui/pages/compare_options.h"

#include "core/io/error.h"
#include "ui/look.h"

#include <QFormLayout>
#include <QFrame>
#include <QLocale>

#include <optional>
#include <utility>

namespace ckptview::ui {

namespace {

/// With all its digits, since it is read back when another option changes.
QString toleranceText(std::optional<double> value)
{
    return value ? QString::number(*value, 'g', QLocale::FloatingPointShortest) : "";
}

std::optional<double> toleranceIn(const QLineEdit* edit)
{
    if (edit->text().trimmed().isEmpty()) {
        return std::nullopt;
    }
    bool isNumber = false;
    const double value = edit->text().toDouble(&isNumber);
    if (!isNumber || !(value >= 0)) {
        throw Error("\"" + edit->text().toStdString()
            + "\" is not a tolerance; write a number from 0 up, such as 1e-5.");
    }
    return value;
}

} // namespace

std::vector<Renaming> renamingsIn(const QString& mapping)
{
    std::vector<Renaming> renamings;
    for (const auto& rule : mapping.split(' ', Qt::SkipEmptyParts)) {
        renamings.emplace_back(rule.toStdString());
    }
    return renamings;
}

CompareOptions::CompareOptions(const DiffOptions& options, const QString& mapping)
    : QPushButton(glyphIcon(Glyph::Options), "Options")
    , m_atol(new QLineEdit(toleranceText(options.atol)))
    , m_rtol(new QLineEdit(toleranceText(options.rtol)))
    , m_mapping(new QLineEdit(mapping))
    , m_all(new QCheckBox("Also &optimizer state and the other tensors"))
    , m_problem(plainLabel())
{
    setObjectName("options");
    m_atol->setObjectName("atol");
    m_rtol->setObjectName("rtol");
    m_mapping->setObjectName("mapping");
    m_mapping->setPlaceholderText("REGEX=REPLACEMENT");
    m_problem->setObjectName("problem");
    m_all->setChecked(options.all);
    m_applied = typed();

    auto* popup = new QFrame(this, Qt::Popup);
    popup->setFrameShape(QFrame::StyledPanel);
    popup->setFixedWidth(px(400));
    auto* form = new QFormLayout(popup);
    form->setContentsMargins(px(kPadding), px(12), px(kPadding), px(12));
    form->addRow(labelFor("&Absolute tolerance", m_atol), m_atol);
    form->addRow(labelFor("&Relative tolerance", m_rtol), m_rtol);
    form->addRow(dimLabel("A value is close where |b − a| ≤ absolute + relative × |a|."));
    form->addRow(labelFor("&Map names", m_mapping), m_mapping);
    form->addRow(dimLabel("Put spaces between several rules. Enter applies."));
    form->addRow(m_all);
    form->addRow(m_problem);
    m_problem->hide();

    connect(this, &QPushButton::clicked, this, [this, popup] {
        popup->move(mapToGlobal(QPoint(width() - popup->width(), height() + px(4))));
        popup->show();
        m_atol->setFocus();
    });
    for (auto* edit : {m_atol, m_rtol, m_mapping}) {
        connect(edit, &QLineEdit::editingFinished, this, &CompareOptions::read);
    }
    connect(m_all, &QCheckBox::toggled, this, &CompareOptions::read);
}

void CompareOptions::setOfTraces(bool isOfTraces)
{
    for (auto* edit : {m_atol, m_rtol}) {
        edit->setPlaceholderText(isOfTraces ? "by dtype" : "0");
    }
}

QString CompareOptions::typed() const
{
    return QStringList{m_atol->text().trimmed(), m_rtol->text().trimmed(), m_mapping->text().trimmed(),
        m_all->isChecked() ? "all" : ""}
        .join('\n');
}

QString CompareOptions::summary() const
{
    QStringList parts;
    const auto applied = m_applied.split('\n');
    for (qsizetype index = 0;
        const auto* words : {"absolute tolerance ", "relative tolerance ", "names mapped by ", "tensors: "}) {
        if (const auto& value = applied[index++]; !value.isEmpty()) {
            parts << words + value;
        }
    }
    return !parts.isEmpty()                ? "With " + parts.join(", ")
        : m_atol->placeholderText() == "0" ? "Exact comparison: no tolerance, no name map"
                                           : "Tolerances by dtype";
}

void CompareOptions::read()
{
    try {
        const DiffOptions options{
            m_all->isChecked(), toleranceIn(m_atol), toleranceIn(m_rtol), renamingsIn(m_mapping->text())};
        m_problem->hide();
        if (std::exchange(m_applied, typed()) != m_applied) {
            Q_EMIT optionsChosen(options, m_mapping->text());
        }
    } catch (const Error& error) {
        setOrHide(m_problem, "⚠ Not applied. " + oneLine(error.what()));
        m_problem->window()->resize(
            m_problem->window()->width(), m_problem->window()->heightForWidth(m_problem->window()->width()));
    }
}

} // namespace ckptview::ui
