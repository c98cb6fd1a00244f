#pragma once

#include "core/analysis/compare/diff.h"

#include <QCheckBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace ckptview::ui {

/// Of rules with spaces between them. Throws Error for one that is not REGEX=REPLACEMENT.
std::vector<Renaming> renamingsIn(const QString& mapping);

/// A button that opens the tolerances and the name map of a comparison.
class CompareOptions final : public QPushButton {
    Q_OBJECT

public:
    CompareOptions(const DiffOptions& options, const QString& mapping);

    /// Two traces have tolerances of their own where none are given.
    void setOfTraces(bool isOfTraces);
    /// "Exact comparison: no tolerance, no name map", or what applies instead.
    QString summary() const;

Q_SIGNALS:
    void optionsChosen(const ckptview::DiffOptions& options, const QString& mapping);

private:
    QString typed() const;
    void read();

    QString m_applied;
    QLineEdit* m_atol;
    QLineEdit* m_rtol;
    QLineEdit* m_mapping;
    QCheckBox* m_all;
    QLabel* m_problem;
};

} // namespace ckptview::ui
