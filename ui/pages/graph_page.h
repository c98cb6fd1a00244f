#pragma once

#include "ui/pages/page.h"

#include <array>

namespace ckptview::ui {

class TableView;

/// An ONNX model's operators, inputs and outputs, and nodes.
class GraphPage final : public Page {
    Q_OBJECT

public:
    GraphPage();

private:
    void present(bool isNewSurvey) override;

    /// In the order of graphTables().
    std::array<TableView*, 3> m_views;
};

} // namespace ckptview::ui
