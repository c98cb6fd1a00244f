#pragma once

#include "core/analysis/compare/diff.h"

#include <QLabel>

#include <array>

namespace ckptview::ui {

class NetworkChooser;

/// Names A and B, each with its network.
class CompareHeader final : public QWidget {
    Q_OBJECT

public:
    CompareHeader();

    void present(const DiffPlan& plan);

Q_SIGNALS:
    void swapRequested();
    void networkChosen(std::size_t side, const ckptview::SurveyOptions& options);

private:
    struct Side {
        QLabel* name = nullptr;
        QLabel* network = nullptr;
        QLabel* details = nullptr;
        NetworkChooser* chooser = nullptr;
    };

    QWidget* makeSide(std::size_t index);

    std::array<Side, 2> m_sides;
};

} // namespace ckptview::ui
